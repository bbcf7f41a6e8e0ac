"""Generated requests get no server error, and no reply that the OpenAPI description does not have.

No generated text is ever used as an address, a command or a folder: `Scene` puts the test's own in its place.
"""

import itertools
import json
import re
from contextlib import ExitStack

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from ninja.openapi.schema import OpenAPISchema
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from console.api.root import api
from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Site
from tests.support.consoles import PATIENCE_SECONDS, Console
from tests.support.hooks import repository
from tests.support.runners import Runner
from tests.support.sites import site

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EFFORT = settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
SEATS_OWN = ("POST /api/v1/actions", "POST /api/v1/hooks")
# These go last, to leave the other routes something to answer.
ENDINGS = re.compile(r"^DELETE|/(retire|rotate|revoke|end|cancel|stop|discard)$")
KNOWN = "known"


class Scene:
    """A console with one of everything, and what stands in for each address, command and path in a request."""

    def __init__(self, console, web, upstream, runner):
        self.console, self.token = console, console.token
        self.seat = console.seat(name=KNOWN, files={"a.txt": "one\n"})
        action = self.seat.act("files.delete", path="a.txt")
        provider = {"kind": "openai-compatible", "url": web.url}
        connector = {"url": upstream.choices["url"], "command": [], "env": {}, "cwd": ""}
        console.call("PUT", f"/secrets/{KNOWN}", {"value": "a value to store"})
        console.call("PUT", f"/providers/{KNOWN}", provider)
        console.call("POST", "/connectors", {"name": KNOWN, **connector})
        console.call("POST", "/runners", {"name": KNOWN, "address": runner.address, "code": runner.code})
        task = {"seat": KNOWN, "model": f"{KNOWN}/small", "cron": "0 0 29 2 *", "timezone": "UTC", "task": "rest"}
        program = {"repository": str(repository(console.folder / "project", {"b.txt": "two\n"})), "program": "cat"}
        launch = console.call("POST", "/launches", program)
        self.existing = task | {
            "launch_id": launch["id"],
            "draft_id": launch["draft"],
            "name": KNOWN,
            "args": {"path": "a.txt"},
            "action_id": action["id"],
            "digest": console.card(action)["digest"],
            "run_id": console.call("POST", "/runs", {name: task[name] for name in ("seat", "model", "task")})["id"],
            "schedule_id": console.call("POST", "/schedules", task)["id"],
        }
        self.served = set()
        self.new_names = (f"new{number}" for number in itertools.count())
        # These are set whether generated or not, since one that is left out may default to another host.
        self.forced = {"/api/v1/providers": provider, "/api/v1/connectors": connector}
        self.forced["/api/v1/comfy"] = {"url": web.url, "command": []}
        # By default these would be any program on the PATH, and the developer's own Chrome.
        self.forced["/api/v1/scanners"] = {"program": "true"}
        self.forced["/api/v1/seats/{name}/logins"] = {"profile": str(console.folder)}
        self.forced["/api/v1/launches"] = program | {"program": "true", "arguments": []}
        self.pinned = {
            "folder": str(console.folder / "exported"),
            "url": web.url,
            "urls": [f"json://{web.host}/"],
            "address": runner.address,
            "key_file": str(console.folder / "next.key"),
            "workspace": str(self.seat.workspace),
            "toolchains": [],
            "apps": [],
            "tool": "files.read",
        }

    def send(self, case, on_what_exists):
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                given = self.pinned | (self.existing if on_what_exists else {})
                part |= {name: given[name] for name in given.keys() & part.keys()}
                part.pop("wait", None)
        if isinstance(case.body, dict):
            case.body |= self.forced.get(case.path.removesuffix("/{name}"), {})
            if case.body.get("name") == KNOWN:
                case.body["name"] = next(self.new_names)
        token = self.seat.token if case.operation.label in SEATS_OWN else self.token
        headers = {"Authorization": f"Bearer {token}"}
        reply = case.call_and_validate(self.console.url, headers=headers, checks=CHECKS, timeout=PATIENCE_SECONDS)
        if reply.status_code < 300:
            self.served.add(case.operation.label)
        if case.path == "/api/v1/token/rotate":
            self.token = reply.json()["token"]


@pytest.fixture
def scene(tmp_path):
    with (
        Console(tmp_path) as console,
        site() as web,
        Runner(tmp_path / "runner") as runner,
        ExitStack() as cleanup,
    ):
        upstream = Site(Script(tmp_path))
        cleanup.callback(upstream.stop)
        upstream.script.offer("echo")
        yield Scene(console, web, upstream, runner)


def test_generated_requests_get_described_replies(scene):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema = schemathesis.openapi.from_dict(scene.console.call("GET", "/openapi.json"), config=config)
    operations = [found.ok() for found in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda each: bool(ENDINGS.search(each.label))):
        try_out(operation, scene)

    # Refusals are described too, so this test would otherwise pass if no request got any further.
    unserved = [each.label for each in operations if each.label not in scene.served]
    assert len(unserved) < len(operations) / 3, "\n".join(unserved)


def try_out(operation, scene):
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @EFFORT
    @given(cases, st.booleans())
    def send(case, on_what_exists):
        scene.send(case, on_what_exists)

    send()


def test_no_two_shapes_share_a_name(monkeypatch):
    """The description keys shapes by their class's name, so a second one would silently replace the first."""
    shapes = {}

    def note(schema, definitions, add=OpenAPISchema.add_schema_definitions):
        for name, shape in definitions.items():
            shapes.setdefault(name, set()).add(tuple(shape.get("properties") or shape.get("enum") or ()))
        add(schema, definitions)

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", note)
    api.get_openapi_schema()

    assert "ActionOut" in shapes
    assert [name for name, variants in shapes.items() if len(variants) > 1] == []


def test_every_time_has_one_format_and_no_suffix_on_its_name(console, seat):
    action = seat.act("files.delete", path="a.txt")
    console.call("PUT", "/secrets/TIMED", {"value": "a value to store"})
    lists = ("/actions", "/approvals", "/seats", "/runs", "/secrets", "/audit", "/audit/histogram", "/audit/chain")
    replies = json.dumps([action, *(console.call("GET", path) for path in lists)])

    times = re.findall(r'"(\w+)": "(\d{4}-\d\d-\d\dT[^"]*)"', replies)
    assert {"created", "expires", "started", "updated", "time", "since", "checkpointed"} <= {name for name, _ in times}
    assert [time for _, time in times if not re.fullmatch(r".{19}\.\d{6}\+00:00", time)] == []
    assert re.findall(r'"\w+_at"', json.dumps(console.call("GET", "/openapi.json"))) == []
