import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MIB = 1024 * 1024


def nested(depth):
    return '{"tool": "files.list", "args": {"path": ' + "[" * depth + "]" * depth + "}}"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"tool": "files.raed", "args": {}}', "files.read"),
        ('{"tool": "files.read", "args": {}}', "args.path"),
        ('{"tool": "files.read", "args": {"path": 3}}', "args.path"),
        ('{"tool": "files.read", "args": {"path": "a", "colour": 1}}', "args.colour"),
        ('{"tool": "files.read", "args": {"path": "a", "offset": -1}}', "args.offset"),
        ('{"tool": "files.read", "args": {"path": "a", "offset": 1e999}}', "args.offset"),
        ('{"tool": "files.read", "args": {"path": "a", "offset": 99999999999999999999999}}', "args.offset"),
        (r'{"tool": "files.read", "args": {"path": "a\u0000"}}', "args.path"),
        (r'{"tool": "files.create", "args": {"path": "a", "text": "\ud800"}}', "args.text"),
        (r'{"tool": "files.list", "args": {"\ud800": 1}}', "args."),
        ('{"tool": "files.list", "wait": 61}', "wait"),
        ('{"tool": "files.list", "arguments": {}}', "arguments"),
        ('{"args": {}}', "tool"),
        ('{"tool": "files.list"', "line 1 column 22"),
        (b'{"tool": "\xff"}', "UTF-8"),
        ("[]", "body: Input should be a JSON object."),
        ('{"tool": "files.search", "args": {"pattern": "("}}', "args.pattern: is not a valid pattern"),
        ("", "body"),
        pytest.param(nested(63), "64", id="too deep"),
        pytest.param(nested(100_000), "64", id="far too deep"),
    ],
)
def test_a_bad_call_is_told_its_fault_and_makes_no_action(console, seat, body, named):
    reply = seat.api.post("/actions", content=body)

    assert reply.status_code in (400, 422)
    assert reply.headers["content-type"] == "application/problem+json"
    assert named in reply.json()["detail"]
    assert console.items("/actions", seat=seat.name) == []


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"name": 3}', "name"),
        (r'{"name": "a\u0000"}', "name"),
        ('{"name": "a", "preset": "yolo"}', "preset"),
        ("{", "JSON"),
    ],
)
def test_a_bad_operator_request_is_told_its_fault(console, body, named):
    reply = console.api.post("/seats", content=body)

    assert reply.status_code in (400, 422)
    assert named in reply.json()["detail"]


@pytest.mark.parametrize(("method", "path", "status"), [("GET", "/nothing", 404), ("DELETE", "/policy", 405)])
def test_a_wrong_route_gets_a_problem(console, method, path, status):
    assert console.api.request(method, path).json()["status"] == status


def test_an_oversize_body_is_refused_before_it_is_sent(console):
    with socket.create_connection(("127.0.0.1", console.port)) as connection:
        connection.sendall(b"POST /api/v1/actions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")

        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_oversize_body_is_refused_with_or_without_its_length(seat):
    for content in (b" " * (4 * MIB + 1), (b" " * MIB for _ in range(5))):
        assert seat.api.post("/actions", content=content).json()["status"] == 413


def test_a_body_at_the_limit_is_served(seat):
    assert seat.api.post("/actions", content='{"tool": "files.list"}'.ljust(4 * MIB)).json()["status"] == "succeeded"


texts = st.text(st.characters(), max_size=20) | st.sampled_from(
    ["a.txt", "", ".", "..", "/", "x" * 5000, "\ud800", "("]
)
SOUND = {"path": "a.txt", "text": "x", "old": "one", "new": "two", "to": "b.txt", "pattern": "one"}
names = st.sampled_from(["path", "text", "old", "new", "to", "glob", "pattern", "offset", "limit"])


def test_no_call_of_a_file_tool_breaks_the_gate(console):
    seat = console.seat(files={"a.txt": "one\n"}, preset="autonomous")
    tools = [tool for tool in console.items(f"/seats/{seat.name}/tools") if tool["name"].startswith("files.")]

    statuses = {tool["name"]: set() for tool in tools}

    @settings(max_examples=300)
    @given(st.sampled_from(tools), st.data())
    def call(tool, data):
        args = {name: data.draw(st.just(SOUND[name]) | texts) for name in tool["arguments"].get("required", ())}
        args |= data.draw(st.dictionaries(names, texts | st.integers(), max_size=1))

        (seat.workspace / "a.txt").write_text("one (a.txt)\n")

        reply = seat.api.post("/actions", content=json.dumps({"tool": tool["name"], "args": args}))

        assert reply.status_code in (200, 422)
        statuses[tool["name"]].add(reply.json()["status"])
        if reply.is_success and (error := reply.json()["error"]):
            assert error["code"] not in ("gate_error", "broke_off")

    call()

    assert [name for name, seen in statuses.items() if not {"succeeded", 422} <= seen] == []
