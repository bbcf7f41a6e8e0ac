import json

import pytest

RULES = """
[[rule]]
decision = "deny"
tool = "files.*"
match = ["locked/**"]

[[rule]]
decision = "ask"
tool = "files.*"
match = ["docs/**"]
"""
VERDICTS = {"succeeded": "allow", "pending": "ask", "denied": "deny"}


def tried(seat, command, network=(), **options):
    call = {"seat": seat.name, "tool": "shell.run", "args": {"command": command, "network": list(network)}}
    return seat.console.call("POST", "/policy/check", call | options)


@pytest.mark.parametrize(
    ("preset", "command", "verdict"),
    [
        ("autonomous", "mkdir locked && touch locked/a", "deny"),
        ("autonomous", "mkdir docs && touch docs/a", "ask"),
        ("autonomous", "touch b.txt", "allow"),
        ("ask", "touch b.txt", "ask"),
        ("read-only", "touch b.txt", "allow"),
    ],
)
def test_a_rehearsal_under_an_unsaved_text_gives_the_verdict_that_the_gate_then_does(console, preset, command, verdict):
    seat = console.seat(preset=preset)
    unrehearsed = tried(seat, command, toml=RULES)
    assert unrehearsed["rehearsable"] and "not yet known" in unrehearsed["not_yet_known"]

    rehearsed = tried(seat, command, toml=RULES, rehearse=True)
    assert (rehearsed["verdict"], rehearsed.get("not_yet_known")) == (verdict, None)
    assert list(seat.workspace.iterdir()) == []

    console.set_policy(RULES)
    assert VERDICTS[seat.act("shell.run", command=command)["status"]] == verdict


def test_a_rehearsal_is_audited_and_leaves_nothing_for_the_seat(console, seat, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(RULES.replace("locked/**", "a.txt"))
    folders = set(console.home.glob("actions/*"))
    args = json.dumps({"command": "cat a.txt .env; touch ~/left /tmp/left; exit 3"})
    said = console.cli("policy", "check", seat.name, "shell.run", args, "--policy", policy, "--rehearse").stdout
    assert "allow so far" in said and "did not succeed" in said and "one\n" not in said and "KEY=" not in said

    assert set(console.home.glob("actions/*")) <= folders
    assert console.items("/audit", q=f"seat:{seat.name}")[0]["event"] == "policy.tried"
    assert "left" not in seat.act("shell.run", command="ls ~ /tmp")["result"]["output"].split()


def test_a_networked_command_or_one_in_a_draft_is_never_rehearsed(console, seat):
    networked = tried(seat, "true", network=["packages.example"], rehearse=True)
    drafted = tried(console.seat(preset="draft"), "true", rehearse=True)
    assert "uses the network" in networked["not_yet_known"] and "in a draft" in drafted["not_yet_known"]
    assert not {"rehearsal", "rehearsable"} & {*networked, *drafted}
