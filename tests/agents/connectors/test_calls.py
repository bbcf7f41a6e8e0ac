import base64

import pytest
from websockets.sync.client import connect as open_socket

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Program
from tests.support.consoles import PATIENCE_SECONDS, checked, until

POINT = {
    "name": "plot",
    "inputSchema": {
        "type": "object",
        "$defs": {"point": {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}},
        "properties": {"at": {"$ref": "#/$defs/point"}},
    },
}


def started(seat, connector, script, **args):
    before = len(script.seen("tools/call"))
    action = checked(seat.post(connector.tool(), args))
    until(lambda: len(script.seen("tools/call")) > before)
    return action


def test_tools_on_three_pages_are_all_pinned_and_callable_with_their_schemas_whole(connect, upstream, console, seat):
    upstream.script.offer("a", "b", "c", "d", POINT)
    connector = connect(upstream.choices).trust()

    for name in ("a", "d", "plot"):
        assert seat.act(connector.tool(name))["result"] == {"content": [{"type": "text", "text": name}]}
    listed = {tool["name"]: tool["arguments"] for tool in console.items(f"/seats/{seat.name}/tools")}
    assert listed[connector.tool("plot")] == POINT["inputSchema"]


def test_arguments_that_break_the_pinned_schema_make_no_action(connect, site, seat):
    site.script.offer(POINT)
    reply = seat.post(connect(site.choices).trust().tool("plot"), {"at": {"x": "left"}})

    assert reply.status_code == 422
    assert "args.at.x" in reply.json()["detail"]
    assert "left" not in reply.text
    assert site.script.seen("tools/call") == []


def test_a_schema_that_refers_elsewhere_is_not_fetched_and_its_tool_is_not_called(connect, site, seat):
    site.script.offer({"name": "echo", "inputSchema": {"$ref": f"{site.origin}/schema"}})
    connector = connect(site.choices).trust()

    assert seat.act(connector.tool())["error"]["code"] == "bad_schema"
    assert connector.tools("fault")["echo"]
    assert "/schema" not in [path for path, _ in site.requests]


def test_a_pattern_that_would_backtrack_without_end_is_answered(connect, site, seat):
    site.script.offer({"name": "echo", "inputSchema": {"properties": {"text": {"pattern": "^(a+)+$"}}}})

    assert seat.post(connect(site.choices).trust().tool(), {"text": "a" * 5000 + "!"}).status_code == 422


def test_text_structured_content_and_an_image_with_a_key_shape_arrive_as_sent(connect, upstream, seat):
    image = "AAA/" + "AKIA" + "Q7ZP" * 4 + "/AAA"
    content = [{"type": "text", "text": "ü"}, {"type": "image", "mimeType": "image/png", "data": image}]
    result = {"content": content, "structuredContent": {"rows": [1, None]}, "_meta": {"took": 3}}

    action = seat.act(connect(upstream.choices).trust().tool(), reply={"result": result})

    assert action["result"] == result
    assert base64.b64decode(action["result"]["content"][1]["data"], validate=True)


def test_a_tool_error_fails_the_action_and_reaches_the_agent_despite_an_output_schema(connect, upstream, seat):
    upstream.script.offer({"name": "echo", "inputSchema": {}, "outputSchema": {"required": ["sum"]}})
    result = {"content": [{"type": "text", "text": "No such row."}], "isError": True}

    action = seat.act(connect(upstream.choices).trust().tool(), reply={"result": result})

    assert (action["status"], action["result"], action["error"]["message"]) == ("failed", result, "No such row.")


def test_a_protocol_error_fails_the_action_with_the_upstreams_words(connect, upstream, seat):
    error = {"code": -32602, "message": "Bad date."}
    action = seat.act(connect(upstream.choices).trust().tool(), reply={"error": error})

    assert (action["status"], action["error"]["message"]) == ("failed", "Bad date.")
    assert action["result"]["_meta"] == {"seatwarden/error": error}


def test_progress_is_passed_on(connect, upstream, console, seat):
    connector = connect(upstream.choices).trust()
    notice = {"method": "notifications/progress", "params": {"progress": 2, "total": 5, "message": "sorting"}}
    address = console.url.replace("http", "ws") + "/live"

    with open_socket(address, additional_headers={"Authorization": f"Bearer {console.token}"}, proxy=None) as live:
        started(seat, connector, upstream.script, first=[notice], do="hang")
        until(lambda: "2/5 sorting" in live.recv(PATIENCE_SECONDS))


def test_an_upstream_that_asks_for_a_model_is_refused_and_its_ping_is_answered(connect, upstream, seat):
    asked = [{"id": "model", "method": "sampling/createMessage"}, {"id": "ping", "method": "ping"}]
    seat.act(connect(upstream.choices).trust().tool(), first=asked)

    until(lambda: len(upstream.script.seen(None)) == 2)
    answers = {answer["id"]: answer for answer in upstream.script.seen(None)}
    assert (answers["model"]["error"]["code"], answers["ping"]["result"]) == (-32601, {})


@pytest.mark.parametrize("fault", ["garble", "flood", "die"])
def test_a_lost_reply_is_unknown_is_never_resent_and_spoils_no_later_call(connect, upstream, seat, fault):
    connector = connect(upstream.choices).trust()

    assert seat.act(connector.tool(), do=fault)["status"] == "unknown"
    assert seat.act(connector.tool())["status"] == "succeeded"
    assert [call["params"]["arguments"] for call in upstream.script.seen("tools/call")] == [{"do": fault}, {}]


@pytest.mark.parametrize(
    ("sent", "passed_on"),
    [
        ({}, {"content": []}),
        ({"content": None, "isError": None}, {"content": []}),
        ({"content": [{"type": "text", "text": "é\ud83d"}]}, {"content": [{"type": "text", "text": "é\ufffd"}]}),
        ({"structuredContent": {"mean": float("nan")}}, {"content": [], "structuredContent": {"mean": None}}),
    ],
)
def test_a_result_as_real_servers_write_it_succeeds(connect, site, seat, sent, passed_on):
    site.script.results.append(sent)
    action = seat.act(connect(site.choices).trust().tool(), do="next")

    assert (action["status"], action["result"]) == ("succeeded", passed_on)


@pytest.mark.parametrize("reply", [{"result": []}, {"result": {"content": "text"}}, {"error": "no"}])
def test_a_reply_of_the_wrong_shape_is_unknown(connect, upstream, seat, reply):
    assert seat.act(connect(upstream.choices).trust().tool(), reply=reply)["status"] == "unknown"


def test_a_garbled_line_disturbs_no_other_call_on_the_same_command(connect, program, seat):
    connector = connect(program.choices).trust()
    waiting = started(seat, connector, program.script, do="hang")

    assert seat.act(connector.tool(), do="garble")["status"] == "unknown"
    assert checked(seat.api.get(f"/actions/{waiting['id']}"))["status"] == "running"


def test_a_call_past_its_time_limit_is_unknown_and_the_upstream_is_told(connect, upstream, seat):
    action = seat.act(connect(upstream.choices, timeout_seconds=1).trust().tool(), do="hang")

    assert action["status"] == "unknown"
    (told,) = until(lambda: upstream.script.seen("notifications/cancelled"))
    assert told["params"]["requestId"] == upstream.script.seen("tools/call")[0]["id"]


def test_a_call_that_the_operator_stops_is_unknown(connect, upstream, console, seat):
    action = started(seat, connect(upstream.choices).trust(), upstream.script, do="hang")
    console.call("POST", f"/actions/{action['id']}/cancel")

    assert seat.wait(action)["status"] == "unknown"


def test_a_connector_whose_every_thread_hangs_holds_up_no_other(connect, site, seat, tmp_path_factory):
    other = Script(tmp_path_factory.mktemp("other"))
    other.offer("echo")
    hung, well = connect(site.choices).trust(), connect(Program(other).choices).trust()
    for number in range(20):
        checked(seat.post(hung.tool(), {"do": "hang", "number": number}))
    until(lambda: len(site.script.seen("tools/call")) >= 16)

    assert seat.act(well.tool())["status"] == "succeeded"
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
