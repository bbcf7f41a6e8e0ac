"""Connectors' prompts and resources through `/mcp`."""

import sys

import pytest

from tests.console.mcp import upstream
from tests.console.mcp.peers import ENVELOPE, Peer, message, only_action, text_of
from tests.support.consoles import until
from tests.support.crews import Crews
from tests.support.hooks import seated
from tests.support.models import Say, call, in_order

TEXT, WATCHED, TEMPLATED = "test://static-text", "test://watched-resource", "test://template/{}/data"
WITH_ARGUMENTS = {"name": "suite__test_prompt_with_arguments", "arguments": {"arg1": "a", "arg2": "b"}}
COMPLETE = {"ref": {"type": "ref/prompt", "name": WITH_ARGUMENTS["name"]}, "argument": {"name": "arg1", "value": "go"}}
DENY = '[[rule]]\nname = "no"\ndecision = "deny"\ntool = "mcp.suite.{}"\n'


def text(peer, uri):
    answer = peer.ask("resources/read", uri=uri)
    return answer["contents"][0]["text"] if "contents" in answer else answer["message"]


@pytest.fixture
def second(console, suite):
    """The same server again, not yet trusted, and holding a key."""
    command = [sys.executable, "-I", upstream.__file__]
    # Unconfined, so that it has the key itself and not a placeholder.
    choices = {"name": "other", "command": command, "env": {"SUITE_TOKEN": "s3cret-value-9"}, "confined": False}
    console.call("POST", "/connectors", choices)
    yield
    console.call("DELETE", "/connectors/other")
    console.call("DELETE", "/secrets/other.SUITE_TOKEN?unmask=true")


def test_a_built_in_run_lists_and_reads_resources_through_the_gate(console, seat, suite, model):
    console.set_policy(DENY.format("resources/read") + f'match = "{WATCHED}"')
    asked = [{"search": "STATIC"}, *({"uri": uri} for uri in (TEXT, "test://static-binary", WATCHED, "no://such", 5))]
    crews = Crews(console, model)
    run = crews.finish(seat, in_order(*(call("resources_read", **args) for args in asked), Say("Done.")))
    listed, read, picture, denied, unknown, mistyped = crews.results(run)
    assert {line.split()[0] for line in listed.splitlines()} == {TEXT, "test://static-binary"}
    assert f">\n{TEXT}\nSome text.\n</untrusted" in read
    assert "Not text: image/png" in picture
    assert "image_url" in str(model.requests[-1].body)
    assert (denied[:6], unknown[:19], mistyped[:4]) == ("Denied", "No connector offers", "uri:")
    assert "suite" in run["taint"]


def test_a_child_run_reads_no_resource_that_its_parent_lacks(console, suite, model):
    lead, other, crews = console.seat(), console.seat(), Crews(console, model)
    console.call("PATCH", "/connectors/suite", {"seats": [other.name]})
    crews.profile(lead, delegates=[other.name])
    use = in_order(call("resources_read"), call("resources_read", uri=TEXT), Say("Done."))
    delegate = in_order(call("agents_delegate", children=[{"task": "use", "seat": other.name}]), Say("Done."))
    (child,) = crews.children(crews.finish(lead, lambda asked: (use if asked.task == "use" else delegate)(asked)))
    listed, read = crews.results(child)
    assert (listed, "no tool called" in read) == ("[No resource matches.]", True)
    assert not any("resources_read" in asked.tools for asked in model.requests)


def test_a_read_is_recorded_and_taints_so_that_what_could_carry_data_out_asks(console, seat, suite):
    console.set_policy("")
    peer = Peer(seat, **{"Seatwarden-Wait": "0"})
    patient = Peer(seat)

    assert text(patient, TEMPLATED.format(1)) == TEMPLATED.format(1)
    [action] = console.items("/actions", seat=seat.name)
    assert action["tool"] == "mcp.suite.resources/read"
    assert "action.succeeded" in str(console.events(action))
    assert "suite" in console.call("GET", f"/runs/{action['run']}")["taint"]

    assert text(patient, TEXT) == "Some text."
    assert patient.ask("prompts/get", name="suite__test_simple_prompt")["messages"]
    assert patient.ask("completion/complete", **COMPLETE) == {"completion": {"values": ["going"]}}
    assert "waits for the operator" in peer.ask("prompts/get", **WITH_ARGUMENTS)["message"]
    waiting = only_action(seat, "pending")
    console.approve(waiting)
    assert patient.ask("prompts/get", **WITH_ARGUMENTS)["messages"][0]["content"]["text"] == "a b"
    assert "waits for the operator" in text(peer, TEMPLATED.format(2))
    console.approve(waiting := only_action(seat, "pending"))
    assert TEMPLATED.format(2) in text_of(patient.call("actions_wait", id=waiting["id"]))


def test_rules_see_the_uri_and_hide_what_they_always_deny(console, peer, suite):
    console.set_policy(
        DENY.format("resources/read")
        + 'match = "test://template/secret*"\n'
        + DENY.format("prompts/get").replace('"no"', '"nor"')
        + DENY.format("completion/complete").replace('"no"', '"never"')
    )

    assert "Denied" in text(peer, TEMPLATED.format("secrets"))
    assert "Denied" in text(peer, TEMPLATED.format("%73ecrets"))
    assert text(peer, TEXT) == "Some text."
    assert peer.ask("prompts/list") == {"prompts": []}
    assert "Denied" in peer.ask("prompts/get", name="suite__test_simple_prompt")["message"]
    assert peer.ask("completion/complete", **COMPLETE) == {"completion": {"values": []}}


def test_only_what_is_trusted_is_listed_or_asked_of_the_server(console, peer, suite):
    left_out = TEMPLATED.format("key")
    console.call(
        "POST", "/connectors/suite/trust", {"leave_out": [f"resource:{left_out}", "prompt:test_simple_prompt"]}
    )

    assert left_out not in [each["uri"] for each in peer.ask("resources/list")["resources"]]
    assert "suite__test_simple_prompt" not in [each["name"] for each in peer.ask("prompts/list")["prompts"]]
    assert "is held" in text(peer, left_out)
    assert "is held" in text(peer, TEMPLATED.format("%6Bey"))
    for uri in ("test://elsewhere", TEMPLATED.format(".."), TEMPLATED.format("a/b")):
        assert "No connector offers" in text(peer, uri)
    assert "arg2 is required" in peer.ask("prompts/get", name=WITH_ARGUMENTS["name"], arguments={"arg1": ""})["message"]
    assert "not known" in peer.ask("prompts/get", name="suite__test_prompt_with_image", arguments={"a": "b"})["message"]


def test_a_changed_prompt_is_held_and_a_resource_whose_size_changes_is_not(console, peer, suite):
    peer.call("suite__reword")

    assert "is held" in peer.ask("prompts/get", name="suite__test_prompt_with_image")["message"]
    held = [each for each in console.call("GET", "/connectors/suite")["content"] if each["state"] != "trusted"]
    assert [(each["name"], "password" in each["diff"]) for each in held] == [("prompt:test_prompt_with_image", True)]


def test_two_connectors_with_one_uri_are_told_apart_and_a_key_is_redacted(console, peer, second):
    assert text(peer, TEXT) == "Some text."
    console.call("POST", "/connectors/other/trust")
    keyed = f"connector://other/{TEMPLATED.format('key')}"

    assert keyed in [each["uri"] for each in peer.ask("resources/list")["resources"]]
    assert f"connector://suite/{TEXT}" in text(peer, TEXT)
    assert text(peer, keyed) == "key: [redacted:other.SUITE_TOKEN]"
    assert "hold the secret" in text(peer, f"connector://suite/{TEMPLATED.format('s3cret-value-9')}")

    console.call("PATCH", "/connectors/other", {"seats": [console.seat().name]})
    assert "No connector offers" in text(peer, keyed)


@pytest.mark.usefixtures("suite")
def test_a_read_that_a_hook_announced_belongs_to_that_conversation(console, seat, peer):
    for host, tool, given in [
        ("claude-code", "ReadMcpResourceTool", {"server": "seatwarden", "uri": TEXT}),
        ("gemini", "read_mcp_resource", {"uri": f"seatwarden:{TEXT}"}),
    ]:
        assert seated(seat, host).call(tool, **given).allowed
        assert text(peer, TEXT) == "Some text."
    assert all(run["name"] and run["taint"] for run in console.items("/runs", seat=seat.name))


def test_a_watcher_is_told_of_updates_and_of_changed_lists(console, peer, suite):
    with peer.stream() as notices:
        assert peer.ask("resources/subscribe", uri=WATCHED) == {}
        peer.call("suite__touch")
        assert next(notices)["params"] == {"uri": WATCHED}
        assert peer.ask("resources/unsubscribe", uri=WATCHED) == {}
        assert peer.call("suite__touch")["structuredContent"] == {"watched": []}

        console.call("POST", "/connectors/suite/trust", {"leave_out": ["touch"]})
        assert next(notices)["method"] == "notifications/tools/list_changed"
        console.set_policy(DENY.format("prompts/get"))
        assert next(notices)["method"] == "notifications/prompts/list_changed"
        console.call("POST", f"/seats/{peer.seat.name}/rotate")
        assert list(notices) == []


def test_the_newest_revision_listens_for_what_it_names(console, peer, suite):
    wanted = {"toolsListChanged": True, "resourceSubscriptions": [WATCHED, "test://elsewhere"]}
    with peer.stream(message("subscriptions/listen", "s", notifications=wanted, _meta=ENVELOPE)) as notices:
        assert next(notices)["params"]["notifications"] == wanted | {"resourceSubscriptions": [WATCHED]}
        peer.call("suite__touch")
        assert next(notices)["params"] == {"uri": WATCHED, "_meta": {"io.modelcontextprotocol/subscriptionId": "s"}}
    until(lambda: peer.call("suite__touch")["structuredContent"] == {"watched": []})


def test_a_tool_that_requires_tasks_is_not_offered(peer, suite):
    assert "suite__research" not in peer.tools()
    assert "only be run as an MCP task" in text_of(peer.call("suite__research"))
