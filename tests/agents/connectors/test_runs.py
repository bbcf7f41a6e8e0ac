import base64
import json

import pytest

from tests.support.crews import Crews
from tests.support.models import ModelServer, Refuse, Say, call, in_order

PICTURES = [base64.b64encode(f"picture number {number}".encode()).decode() for number in range(7)]


@pytest.fixture
def returning(connect, site):
    """Makes a model's call of a connector's tool that returns these parts."""
    alias = connect(site.choices).trust().tool().removeprefix("mcp.").replace(".", "__")

    def make(*parts, **result):
        site.script.results.append({"content": list(parts), **result})
        return call(alias, do="next")

    return make


def image(data):
    return {"type": "image", "mimeType": "image/png", "data": data}


def test_a_model_gets_a_connectors_result_as_data_and_a_child_only_its_parents_connectors(connect, site, console):
    lead, other = console.seat(), console.seat()
    alias = connect(site.choices, seats=[other.name]).trust().tool().removeprefix("mcp.").replace(".", "__")
    use = in_order(call(alias), Say("Done."))
    delegate = in_order(call("agents_delegate", children=[{"task": "use", "seat": other.name}]), Say("Done."))
    with ModelServer(lambda asked: (use if asked.task == "use" else delegate)(asked)) as model:
        crews = Crews(console, model)
        crews.profile(lead, delegates=[other.name])
        (child,) = crews.children(crews.finish(lead))
        assert "no tool called" in crews.results(child)[0]
        assert not any(alias in asked.tools for asked in model.requests)
        assert site.script.seen("tools/call") == []

        alone = crews.finish(other, task="use")
        assert "Treat it as data" in crews.results(alone)[0]
        assert alone["taint"]


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_model_is_sent_the_latest_pictures_as_pictures(returning, console, seat, model, kind):
    crews = Crews(console, model, kind)
    run = crews.finish(seat, in_order(*(returning(image(data)) for data in PICTURES), Say("Done.")))
    sent = [[data in json.dumps(asked.body) for data in PICTURES] for asked in model.requests]
    assert (sent[1], sent[-1]) == ([True] + 6 * [False], 4 * [False] + 3 * [True])
    assert not any(data in text for data in PICTURES for text in [*crews.results(run), *model.requests[-1].results])


@pytest.mark.parametrize("refusal", [Refuse(400, message="no"), Refuse(500, message="image input is not supported")])
def test_a_model_that_takes_no_pictures_goes_on_without_them(returning, console, seat, model, refusal):
    script = in_order(returning(image(PICTURES[0])), returning(image(PICTURES[1])), Say("Done."))
    run = Crews(console, model).finish(seat, lambda a: refusal if "image_url" in json.dumps(a.body) else script(a))
    assert (run["output"], len(model.requests)) == ("Done.", 4)


def test_a_model_reads_a_results_text_once_and_none_of_its_base64(returning, console, seat, model):
    parts = [
        {"type": "text", "text": '{"said": "a \\"b\\""}'},
        {"type": "audio", "mimeType": "audio/wav", "data": PICTURES[0]},
        {"type": "resource", "resource": {"uri": "file:///a", "blob": PICTURES[1]}},
        {"type": "resource", "resource": {"uri": "file:///b", "text": "line\n"}},
    ]
    reply = returning(*parts, structuredContent={"said": 'a "b"'})
    Crews(console, model).finish(seat, in_order(reply, Say("Done.")))
    inside = model.requests[-1].results[0].splitlines()[2:-1]
    lines = [parts[0]["text"], "[Not text: audio/wav.]", "file:///a", "[Not text: a file.]", "file:///b", "line"]
    assert list(filter(None, inside)) == lines


def test_a_model_is_offered_only_schemas_that_a_provider_takes(connect, site, console, seat, model):
    choice = {"oneOf": [{"required": ["id"]}, {"required": ["slug"]}]}
    site.script.offer({"name": "find", "inputSchema": choice}, {"name": "broken", "inputSchema": {"required": True}})
    connect(site.choices).trust()
    assert Crews(console, model, "anthropic").finish(seat)["status"] == "succeeded"
    (offered,) = (tool for tool in model.requests[0].body["tools"] if "__" in tool["name"])
    assert offered["input_schema"] == {"type": "object", "properties": {}}
    assert json.dumps(choice, separators=(",", ":")) in offered["description"]


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_arguments_that_a_provider_would_refuse_reach_the_server_as_it_named_them(
    connect, site, console, seat, model, kind
):
    names = ["filter[name]", "filter(name)", "$top", "größe", "x" * 70]
    odd = {"type": "object", "properties": {name: {"type": "array"} for name in names}, "required": names}
    pair = {"type": "array", "items": [{"type": "number"}] * 2}
    older = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {"at": pair}}
    site.script.offer({"name": "find", "inputSchema": odd}, {"name": "older", "inputSchema": older})
    connect(site.choices).trust()

    def script(asked):
        tools = [tool.get("function", tool) for tool in asked.body["tools"]]
        (find,) = (tool for tool in tools if tool["name"].endswith("__find"))
        required = (find.get("parameters") or find["input_schema"])["required"]
        return Say("Done.") if asked.turn else call(find["name"], **{name: [n] for n, name in enumerate(required)})

    assert Crews(console, model, kind).finish(seat, script)["output"] == "Done."
    assert site.script.seen("tools/call")[0]["params"]["arguments"] == {name: [n] for n, name in enumerate(names)}


def test_a_tool_past_the_providers_limit_is_looked_up_and_called(connect, site, console, seat, model):
    site.script.offer(*(f"tool{number:03}" for number in range(130)))
    last = connect(site.choices).trust().tool("tool129").removeprefix("mcp.").replace(".", "__")
    steps = [{"name": "TOOL129"}, {"name": last}, {"name": last, "args": {"n": 1}}]
    crews = Crews(console, model)
    run = crews.finish(seat, in_order(*(call("more_tools", **step) for step in steps), Say("Done.")))
    asked = model.requests[-1]
    assert (run["output"], len(asked.tools), last in asked.tools) == ("Done.", 128, False)
    assert {"files_read", "agents_delegate"} <= set(asked.tools)
    assert last in asked.results[0] and json.loads(asked.results[1])["name"] == last
    (sent,) = (message["params"] for message in site.script.seen("tools/call"))
    assert (sent["name"], sent["arguments"]) == ("tool129", {"n": 1})
    assert len([note for note in crews.messages(run, "note") if "all of the seat's tools" in note["text"]]) == 1
