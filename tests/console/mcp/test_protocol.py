import asyncio
import json

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.console.mcp.peers import ENVELOPE, call, message, text_of
from tests.support.consoles import COMMAND

MODERN = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/list"}


def over_http(seat):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {seat.token}"}, trust_env=False)
    return streamable_http_client(f"{seat.console.url}/mcp", http_client=http)


def over_stdio(seat):
    environment = seat.console.environment | {"SEATWARDEN_TOKEN": seat.token}
    return StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment)


@pytest.mark.parametrize("transport", [over_http, over_stdio])
@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_client_lists_reads_and_waits_for_an_approval(console, seat, transport, mode, revision):
    async def approve_on_progress(progress, total, said):
        for card in console.items("/approvals"):
            assert "Waiting for the operator" in said
            console.approve(card)

    async def use():
        async with Client(transport(seat), mode=mode) as client:
            assert client.protocol_version == revision
            assert "files_read" in [tool.name for tool in (await client.list_tools()).tools]
            assert (await client.call_tool("files_read", {"path": "a.txt"})).content[0].text == "one\n"
            arguments = {"path": "b.txt", "text": "two"}
            return await client.call_tool("files_create", arguments, progress_callback=approve_on_progress)

    assert asyncio.run(use()).content[0].text == "Created b.txt."
    assert (seat.workspace / "b.txt").read_text() == "two"


@pytest.mark.parametrize(
    ("wanted", "given"), [("2025-06-18", "2025-06-18"), ("2025-11-25", "2025-11-25"), ("1999-01-01", "2025-11-25")]
)
def test_initialize_agrees_on_a_revision_and_opens_no_session(peer, wanted, given):
    reply = peer.post(message("initialize", protocolVersion=wanted, capabilities={}))
    assert reply.json()["result"]["protocolVersion"] == given
    assert "mcp-session-id" not in reply.headers


@pytest.mark.parametrize(
    ("headers", "meta"),
    [({}, {}), ({"MCP-Protocol-Version": "2025-06-18"}, {}), ({}, ENVELOPE), (MODERN, ENVELOPE)],
)
def test_a_request_is_served_with_or_without_the_revision_header(peer, headers, meta):
    result = peer.post(message("tools/list", _meta=meta), **headers).json()["result"]
    assert result["tools"]
    assert ("resultType" in result) == bool(meta)


def test_a_quick_call_gets_plain_json_even_with_a_progress_token(peer):
    reply = peer.post(message("tools/call", name="files_read", arguments={"path": "a.txt"}, _meta={"progressToken": 1}))
    assert reply.headers["content-type"] == "application/json"


@pytest.mark.parametrize(
    ("body", "headers", "status", "code", "id"),
    [
        (b"{", {}, 400, -32700, None),
        (b"\xff", {}, 400, -32700, None),
        (b"", {}, 400, -32700, None),
        (b"[" * 100_000, {}, 400, -32602, None),
        ([message("ping")], {"MCP-Protocol-Version": "2025-06-18"}, 400, -32600, None),
        ([], {}, 400, -32600, None),
        ("ping", {}, 400, -32600, None),
        ({"id": 1, "method": "ping"}, {}, 400, -32600, 1),
        ({"jsonrpc": "2.0", "id": 1, "method": 5}, {}, 400, -32600, 1),
        (message("ping", id=None), {}, 400, -32600, None),
        (message("ping", id=True), {}, 400, -32600, None),
        (message("ping", id="\ud800"), {}, 400, -32602, None),
        (message("ping", id=10**30), {}, 400, -32602, None),
        (message("ping") | {"params": []}, {}, 400, -32602, 1),
        (message("ping", _meta="x"), {}, 400, -32602, 1),
        (message("initialize"), {}, 200, -32602, 1),
        (message("tasks/list"), {}, 200, -32601, 1),
        (message("prompts/get", name="none"), {}, 200, -32602, 1),
        (message("resources/read"), {}, 200, -32602, 1),
        (message("resources/read", uri="file:///a.txt"), {}, 200, -32002, 1),
        (message("resources/read", uri="file:///a.txt", _meta=ENVELOPE), {}, 200, -32602, 1),
        (message("completion/complete", ref=5), {}, 200, -32602, 1),
        (message("subscriptions/listen", _meta=ENVELOPE), {}, 400, -32602, 1),
        (message("ping", _meta=ENVELOPE), {}, 404, -32601, 1),
        (message("tools/list", cursor="x"), {}, 200, -32602, 1),
        (message("tools/call"), {}, 200, -32602, 1),
        (message("tools/call", name="files_read", arguments=[]), {}, 200, -32602, 1),
        (call("files_reed"), {}, 200, -32602, 1),
        (call("files_read", path="a.txt"), {"Seatwarden-Wait": "soon"}, 400, -32600, 1),
        (message("ping"), {"MCP-Protocol-Version": "1999-01-01"}, 400, -32022, 1),
        (message("tools/list"), MODERN, 400, -32602, 1),
        (message("tools/list", _meta=ENVELOPE), MODERN | {"Mcp-Method": "ping"}, 400, -32020, 1),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_malformed_message_gets_the_protocols_own_error(peer, body, headers, status, code, id):
    reply = peer.post(body, **headers)
    assert (reply.status_code, reply.json()["error"]["code"], reply.json()["id"]) == (status, code, id)


def test_a_notification_is_accepted_and_never_acts(console, seat, peer):
    notification = call("files_read", path="a.txt")
    del notification["id"]
    reply = peer.post(notification)
    assert (reply.status_code, reply.content) == (202, b"")
    assert console.items("/actions", seat=seat.name) == []


def test_only_a_post_or_a_stream_is_served(seat, peer):
    assert [seat.api.request(method, peer.url).status_code for method in ("GET", "DELETE")] == [405, 405]


def test_only_a_seats_token_gets_in(console, peer):
    body = json.dumps(message("tools/list"))
    clients = (console.client(""), console.client("wrong"), console.api)
    assert [client.post(peer.url, content=body).status_code for client in clients] == [401, 401, 403]


def test_a_page_elsewhere_cannot_call(peer):
    assert peer.post(message("ping"), Origin="http://example.com").status_code == 403
    assert peer.post(message("ping"), Host="example.com").status_code == 400


def test_the_header_names_the_run(console, seat, peer):
    reply = peer.post(call("files_read", path="a.txt"), **{"Seatwarden-Run": "nightly"})
    assert text_of(reply.json()["result"]) == "one\n"
    [action] = console.items("/actions", seat=seat.name)
    assert console.call("GET", f"/runs/{action['run']}")["name"] == "nightly"


def test_without_the_header_a_conversation_is_the_run_and_only_a_call_starts_one(console, seat, peer):
    peer.tools()
    peer.post(message("tools/call", name="files_list", _meta={"sessionId": "01a2"}))
    assert [run["name"] for run in console.items("/runs", seat=seat.name)] == ["01a2"]
