"""Clients on the revisions 2025-03-26 and 2024-11-05."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.console.mcp.peers import Peer, Piped, call, message, text_of
from tests.outside.programs import python_with
from tests.support.consoles import COMMAND, PATIENCE_SECONDS

INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def hello(revision):
    return message("initialize", protocolVersion=revision, capabilities={})


def kinds(result):
    return [part["type"] for part in result["content"]]


def test_each_revision_gets_the_kinds_of_content_that_it_knows(seat, peer, suite):
    for revision, known in [("2024-11-05", ["resource", "text"]), ("2025-03-26", ["audio", "text"])]:
        greeting = peer.post(hello(revision))
        assert greeting.json()["result"]["protocolVersion"] == revision
        result = Peer(seat, **{"Mcp-Session-Id": greeting.headers["mcp-session-id"]}).call("suite__linked")
        assert kinds(result) == known
        assert "test://static-text" in result["content"][1]["text"]
    assert kinds(peer.call("suite__linked")) == ["audio", "resource_link"]


def test_the_bridge_keeps_the_revision_and_passes_notices_on(console, seat, suite):
    with Piped(console, seat.token) as bridge:
        assert bridge.ask(hello("2024-11-05"))["result"]["protocolVersion"] == "2024-11-05"
        bridge.send(INITIALIZED)
        assert kinds(bridge.ask(call("suite__linked"))["result"]) == ["resource", "text"]
        console.call("POST", "/connectors/suite/trust", {"leave_out": ["linked"]})
        assert bridge.read()["method"] == "notifications/tools/list_changed"


def test_each_message_of_a_batch_is_judged_and_answered(console, peer):
    batch = [call("files_read", 1, path="a.txt"), INITIALIZED, call("files_read", 2, path=".env"), [], 5]
    answers = peer.post(batch).json()

    results = {answer["id"]: text_of(answer["result"]) for answer in answers if "result" in answer}
    assert results[1] == "one\n"
    assert results[2].startswith("Denied")
    assert [answer["error"]["code"] for answer in answers if "error" in answer] == [-32600, -32600]
    assert peer.post([INITIALIZED]).status_code == 202
    assert console.client("").post(peer.url, json=batch).status_code == 401


@pytest.mark.usefixtures("suite")
def test_the_sse_transport_serves_only_the_seat_that_opened_it(console, seat, peer):
    with peer.stream(path="/sse") as events:
        address = console.url + next(events)
        assert seat.api.post(address, json=hello("2024-11-05")).status_code == 202
        assert next(events)["result"]["protocolVersion"] == "2024-11-05"
        assert console.seat().api.post(address, json=message("ping")).status_code == 404
        seat.api.post(address, json=call("suite__linked"))
        assert kinds(next(events)["result"]) == ["resource", "text"]
    assert console.client("").get(f"{peer.url}/sse").status_code == 401


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    ("revision", "transports", "linked"),
    [("2024-11-05", ["sse", "stdio"], ["resource", "text"]), ("2025-03-26", ["http"], ["audio", "text"])],
)
def test_the_sdk_of_each_revision_takes_every_reply(console, seat, revision, transports, linked):
    client = [python_with(f"mcp-{revision}"), "-I", Path(__file__).with_name("older_sdk.py"), *transports]
    given = {"SEATWARDEN_URL": console.url, "SEATWARDEN_TOKEN": seat.token, "BRIDGE": json.dumps([*COMMAND, "mcp"])}

    printed = subprocess.check_output(client, env=os.environ | given, timeout=PATIENCE_SECONDS)

    expected = {"revision": revision, "file": "one\n", "linked": linked, "resource": "Some text.", "prompt": 2}
    assert json.loads(printed) == dict.fromkeys(transports, expected)
