import json

import pytest

from agents.fields import plain
from agents.models import Action, Run, Seat
from agents.policy.commands import split
from agents.reports import replay as history

NO_READS = '[[rule]]\nname = "no reads"\ndecision = "deny"\ntool = "files.read"\nseats = ["{}"]\n'


def replay(console, toml, **fields):
    return console.call("POST", "/policy/replay", {"toml": toml, **fields})


def suggestions(console, seat):
    return [each for each in console.items("/policy/suggestions") if each["seat"] == seat.name]


def test_a_replay_lists_what_would_change_and_saves_nothing(console, seat):
    read = seat.act("files.read", path="a.txt")
    seat.act("files.list")

    replayed = replay(console, NO_READS.format(seat.name))

    assert replayed["shifts"] == [{"before": "allow", "after": "deny", "count": 1}]
    [change] = replayed["changes"]
    assert (change["action"], change["summary"], change["after"]["rule"]) == (read["id"], "read a.txt", "no reads")
    assert replay(console, NO_READS.format(seat.name), last=1) == {
        "examined": 1,
        "changed": 0,
        "shifts": [],
        "changes": [],
        "note": "",
    }
    assert console.call("GET", "/policy")["toml"] == ""


def test_a_replay_gives_conditions_the_arguments(console, seat):
    limited = seat.act("files.read", path="a.txt", limit=2)
    seat.act("files.read", path="a.txt")

    replayed = replay(console, NO_READS.format(seat.name) + 'when = "has(args.limit)"\n')

    assert [change["action"] for change in replayed["changes"]] == [limited["id"]]


def test_a_replay_names_the_line_of_a_mistake(console):
    reply = console.api.post("/policy/replay", json={"toml": '[[rule]]\ndecison = "deny"\n'})

    assert (reply.status_code, reply.json()["detail"][:7]) == (422, "line 2:")


def test_setting_a_policy_shows_its_replay_and_keeps_its_diff(console, seat):
    seat.act("files.read", path="a.txt")
    toml = NO_READS.format(seat.name)

    assert json.loads(console.cli("policy", "replay", "-", "--json", input=toml).stdout)["changed"] == 1
    said = console.cli("policy", "set", "-", input=toml).stdout

    assert said.index("1 from allow to deny") < said.index("read a.txt") < said.index("is in force")
    assert '+name = "no reads"\n' in console.cli("policy", "diff").stdout


def test_a_rule_is_suggested_after_three_approvals_and_applies_only_once_saved(console, seat):
    for name in "abc":
        assert suggestions(console, seat) == []
        seat.act_approved("files.create", path=f"docs/{name}.md", text="")

    [suggestion] = suggestions(console, seat)

    assert (suggestion["prompts_saved"], suggestion["replay"]["changed"]) == (3, 3)
    (seat.workspace / "docs/a.md").unlink()
    assert seat.act("files.create", path="docs/a.md", text="")["status"] == "pending"
    console.set_policy(console.cli("policy", "suggest").stdout)
    assert seat.act("files.create", path="docs/a.md", text="again")["status"] == "succeeded"
    assert seat.act("files.create", path="docs/d.md", text="")["status"] == "pending"
    assert suggestions(console, seat) == []


def test_no_rule_is_suggested_that_would_allow_what_was_denied(console, seat):
    for name in "abc":
        seat.act_approved("files.create", path=f"docs/{name}.md", text="")
    (seat.workspace / "docs/c.md").unlink()
    console.answer(seat.act("files.create", path="docs/c.md", text=""), "deny")

    assert suggestions(console, seat) == []


@pytest.mark.parametrize(
    ("command", "status", "suggested"),
    [("make docs", "succeeded", True), ("make docs", "unknown", False), ("make [redacted:KEY]", "succeeded", False)],
)
def test_what_an_observed_seat_went_on_to_do_counts_as_approved(home, command, status, suggested):
    run = Run.objects.create(seat=Seat.objects.create(name="watched"))
    judged = {"touches": plain(split(command).touches()), "verdict": "ask", "decision": {}, "preview": {"summary": ""}}
    for _ in range(3):
        Action.objects.create(
            seat=run.seat, run=run, tool="shell.run", args={}, status=status, advised=True, observed=True, **judged
        )

    assert ["advised = true" in each.toml for each in history.suggest()] == [True] * suggested
