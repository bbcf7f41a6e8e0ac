"""Generated requests get no server error, and no reply that the OpenAPI description does not have."""

import json
import re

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
from tests.consoles import Console

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
SEATS_OWN = ("POST /api/v1/actions", "POST /api/v1/hooks")
# Given generated text, these would connect to it, run it or write a file there; or they would end the test's own token.
LEFT_OUT = re.compile(
    r"(POST|PUT|PATCH) /api/v1/(connectors|providers|runners|push|proxy|vault/(init|rotate|unlock)|token)"
)


def test_generated_requests_get_described_replies(tmp_path):
    with Console(tmp_path) as console:
        seat = console.seat(name="known", files={"a.txt": "one\n"})
        action = seat.act("files.delete", path="a.txt")
        existing = {"name": seat.name, "action_id": action["id"], "run_id": action["run"]}
        schema = schemathesis.openapi.from_dict(console.call("GET", "/openapi.json"))
        operations = [found.ok() for found in schema.get_all_operations()]
        # What ends the seat, the run or the action goes last, to leave the other routes something to answer.
        for operation in sorted(
            operations, key=lambda each: each.label.endswith(("retire", "rotate", "/end", "cancel", "stop"))
        ):
            if not LEFT_OUT.match(operation.label):
                token = seat.token if operation.label in SEATS_OWN else console.token
                try_out(operation, console.url, token, existing)


def try_out(operation, url, token, existing):
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases, st.booleans())
    def send(case, on_what_exists):
        if on_what_exists and case.path_parameters:
            case.path_parameters |= {name: existing[name] for name in existing.keys() & case.path_parameters.keys()}
        if case.query:
            case.query.pop("wait", None)
        case.call_and_validate(base_url=url, headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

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
