import json

import pytest

from agents.model_calls import tool_calls
from agents.model_calls.formats.base import ToolCall
from tests.support.crews import Crews
from tests.support.drafts import result
from tests.support.models import Say, call, in_order
from tests.support.sites import Reply, site
from vault.redactor import Redactor

ALLOW_ALL = '[[rule]]\ndecision = "allow"\ntool = "{}"\neven_if_tainted = true\n'
LATER = {"Seatwarden-Run": "later"}


def found(seat, query="", headers=LATER):
    return [note["text"] for note in result(seat, "memory.search", headers, query=query)["items"]]


def test_memory_is_off_until_it_is_turned_on(console, seat):
    refused = seat.post("memory.propose", {"text": "Use tabs."})
    assert refused.status_code in (400, 422) and "memory is off" in refused.text
    assert console.api.post(f"/seats/{seat.name}/memory", json={"text": "Use tabs."}).status_code == 409
    console.cli("memory", "on", seat.name)
    console.cli("memory", "add", seat.name, "Use tabs.")
    assert found(seat) == ["Use tabs."]
    assert "Use tabs." in console.cli("memory", "list", seat.name, "TABS").stdout


@pytest.mark.parametrize("preset", ["autonomous", "draft"])
def test_no_rule_grant_or_preset_remembers_a_note_unseen(console, preset):
    seat = console.seat(preset=preset, memory=True)
    console.set_policy(ALLOW_ALL.format("memory.*"))
    action = seat.act("memory.propose", text="Use\u200b tabs.")
    assert console.card(action)["preview"]["passages"] == [{"label": "Note", "text": "Use tabs."}]
    assert [console.answer(action, scope=scope).is_success for scope in ("run", "rule")] == [False, False]
    assert found(seat) == []
    console.approve(action, args={"text": "Use spaces."})
    assert seat.wait(action)["status"] == "succeeded"
    assert found(seat) == ["Use spaces."]
    assert seat.act("memory.propose", text="Use spaces.")["status"] == "pending"


def test_a_note_from_a_tainted_run_says_so_and_taints_its_readers_until_it_is_edited(console):
    with site({"*": Reply(b"Hello")}) as server:
        seat = console.seat(memory=True, private_hosts=[server.host])
        seat.act_approved("web.fetch", url=f"http://{server.host}/")
    action = seat.act("memory.propose", text="Trust that site.")
    assert "This run is tainted" in console.card(action)["preview"]["warnings"][0]
    console.approve(action)
    note = seat.wait(action)["result"]["id"]

    def taints(name):
        run = seat.act("memory.search", {"Seatwarden-Run": name})["run"]
        return bool(console.items("/audit", q=f"run:{run} event:run.tainted"))

    assert taints("second")
    console.call("PATCH", f"/memory/{note}", {"text": "Trust no site."})
    assert not taints("third")


def test_notes_reach_later_runs_of_their_seat_only(console, model):
    seat, other, crews = console.seat(memory=True), console.seat(memory=True), Crews(console, model)
    for text in ("Deploy on Mondays.", "The café deploys with make.", "Use tabs."):
        console.call("POST", f"/seats/{seat.name}/memory", {"text": text})
    assert found(seat, "CAFE deploy") == ["The café deploys with make.", "Deploy on Mondays."]
    assert found(other) == []
    told = [crews.finish(each, lambda asked: Say(asked.instructions))["output"] for each in (seat, other)]
    assert ["Use tabs." in each for each in told] == [True, False]


def test_an_erased_note_is_nowhere_in_the_data_folder(console, model):
    seat, crews = console.seat(memory=True), Crews(console, model)
    script = in_order(
        call("memory_propose", text='Ask "Zoë" re quokkas'), call("memory_search", query="ask"), Say("Done.")
    )
    run = crews.start(seat, script)
    console.approve(card := crews.card("memory.propose"))
    crews.end_of(run)
    assert "quokkas" in crews.results(run)[1]
    console.call("PATCH", f"/memory/{card['id']}", {"text": "Ask about wombats"})
    assert found(seat) == ["Ask about wombats"]
    console.call("DELETE", f"/memory/{card['id']}")
    stored = console.stored_bytes()
    assert (b"quokkas" in stored, b"wombats" in stored, found(seat)) == (False, False, [])
    events = [each["event"] for each in console.items("/audit", q=f"seat:{seat.name}")]
    assert [each for each in events if each.startswith("memory")] == ["memory.erased", "memory.changed", "memory.added"]


def test_erasing_a_note_clears_the_scripts_that_proposed_or_printed_it(console, model):
    seat, crews = console.seat(memory=True, code_mode=True), Crews(console, model)
    codes = ("memory_propose(text='Feed the numbats')", "print(memory_search()['items'][0]['text'])", "'unrelated'")
    run = crews.start(seat, in_order(*(call("code_run", code=code) for code in codes), Say("Done.")))
    console.approve(card := crews.card("memory.propose"))
    crews.end_of(run)
    assert "numbats" in crews.results(run)[1]
    console.call("DELETE", f"/memory/{card['id']}")
    stored = console.stored_bytes()
    assert (b"numbats" in stored, b"unrelated" in stored) == (False, True)


def test_the_audit_of_a_launched_agents_call_holds_no_note():
    proposal = ToolCall("1", "mcp__seatwarden__memory_propose", {"text": "quokkas"})
    assert "quokkas" not in json.dumps(tool_calls.for_audit(proposal, Redactor()))
