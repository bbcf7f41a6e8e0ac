"""The official conformance suite's server scenarios, but for those that docs/mcp.md lists as not applying."""

import json
import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests import outside
from tests.outside.programs import node_program
from tests.support.consoles import PATIENCE_SECONDS
from tests.support.sites import Reply, site

NODE_20 = Path(outside.__file__).with_name("node20.mjs")

FOR_ALL = [
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
    "completion-complete",
    "resources-list",
    "resources-read-text",
    "resources-read-binary",
    "resources-templates-read",
    "prompts-list",
    "prompts-get-simple",
    "prompts-get-with-args",
    "prompts-get-embedded-resource",
    "prompts-get-with-image",
]
HANDSHAKE = ["server-initialize", "ping", "resources-subscribe", "resources-unsubscribe"]
LATER = ["json-schema-2020-12", "dns-rebinding-protection"]
STATELESS = [
    "server-stateless",
    "server-sse-multiple-streams",
    "caching",
    "sep-2164-resource-not-found",
    "http-header-validation",
    "http-custom-header-server-validation",
]
SCENARIOS = {
    "2025-06-18": FOR_ALL + HANDSHAKE,
    "2025-11-25": FOR_ALL + HANDSHAKE + LATER,
    "2026-07-28": FOR_ALL + LATER + STATELESS,
}
# Checks inside those scenarios that need a tool that asks the client for something.
NOT_APPLYING = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    # These have a tool change the server's lists, and a change is held until the operator trusts it.
    "sep-2575-server-sends-tools-list-changed-on-subscription",
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
}


def in_front_of(seat):
    """The suite sends no token and has fixed names, so this adds the token and the connector's prefix."""

    def forward(seen):
        headers = dict(seen.headers) | {"Authorization": f"Bearer {seat.token}"}
        body = seen.body.replace(b'"name":"test_', b'"name":"suite__test_')
        for name in headers:
            if name.lower() == "mcp-name":
                headers[name] = re.sub("^test_", "suite__test_", headers[name])
            elif name.lower() == "content-length":
                headers[name] = str(len(body))
        # This relay sends whole replies, so it opens no stream that lasts.
        if seen.method == "GET":
            return Reply(b"", 405, {})
        with closing(HTTPConnection("127.0.0.1", seat.console.port)) as connection:
            connection.request(seen.method, "/mcp", body, headers)
            reply = connection.getresponse()
            kind = {"Content-Type": reply.headers.get_content_type()}
            content = reply.readline() + reply.readline() + reply.readline() if b"/listen" in body else reply.read()
            return Reply(content.replace(b'"suite__', b'"'), reply.status, kind)

    return site({"/mcp": forward})


@pytest.mark.parametrize("revision", SCENARIOS)
def test_the_conformance_suite_passes(seat, suite, tmp_path, revision):
    with in_front_of(seat) as server:
        command = ["node", "--import", NODE_20, node_program("conformance"), "server", "--url", f"{server.url}/mcp"]
        command += ["--suite", "all", "--spec-version", revision, "--output-dir", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    for scenario in SCENARIOS[revision]:
        reports = list(tmp_path.glob(f"server-{scenario}-[0-9]*/checks.json"))
        assert reports, done.stderr
        checks = [check for check in json.loads(reports[0].read_text()) if check["id"] not in NOT_APPLYING]
        assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")] == []
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
