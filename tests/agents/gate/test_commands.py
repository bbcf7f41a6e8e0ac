"""`shell.run` through the whole gate."""

import json

import pytest

from tests.support.consoles import until
from tests.support.sites import Reply, site

NO_PUSHES = """
[[rule]]
name = "no pushes"
decision = "deny"
tool = "shell.run"
match = ["git push *"]

[[rule]]
name = "builds"
decision = "allow"
tool = "shell.run"
match = ["make *", "grep *"]
"""


def rule(decision, tool, *match):
    return f'[[rule]]\nname = "{decision} {tool}"\ndecision = "{decision}"\ntool = "{tool}"\nmatch = {list(match)}\n'


def run(seat, command, **args):
    return seat.act("shell.run", command=command, **args)


def test_a_command_that_changes_nothing_asks_nobody(console, seat):
    action = run(seat, "cat a.txt; printf 'a\\0b'; exit 3")

    assert (action["status"], action["result"]["exit_code"], action["result"]["changes"]) == ("succeeded", 3, [])
    assert action["result"]["output"].startswith("one\na")
    assert action["result"]["output"].endswith("b")
    assert [event["event"] for event in console.events(action)] == ["action.requested", "action.succeeded"]


def test_approval_applies_the_rehearsed_changes_without_running_again(console, seat):
    action = run(seat, "date +%N | tee stamp.txt")

    assert (action["status"], action["result"]["applied"]) == ("pending", False)
    assert not (seat.workspace / "stamp.txt").exists()
    assert action["result"]["output"] in console.card(action)["preview"]["files"][0]["diff"]
    console.approve(action)
    assert seat.wait(action)["result"]["applied"] is True
    assert (seat.workspace / "stamp.txt").read_text() == action["result"]["output"]


def test_a_denied_change_set_is_discarded(console, seat):
    action = run(seat, "rm a.txt")

    console.answer(action, "deny")

    assert (seat.wait(action)["status"], (seat.workspace / "a.txt").exists()) == ("denied", True)
    assert not (console.home / "actions" / action["id"]).exists()


def test_a_change_set_is_not_applied_over_a_file_that_changed(console, seat):
    action = run(seat, "echo two >> a.txt; touch b.txt")
    (seat.workspace / "a.txt").write_text("by hand\n")

    console.approve(action)

    assert seat.wait(action)["status"] == "failed"
    assert not (seat.workspace / "b.txt").exists()


def test_a_rehearsal_waits_across_a_kill(own_console):
    seat = own_console.seat()
    action = run(seat, "echo once >> log.txt")

    own_console.kill()
    own_console.start()
    own_console.approve(action)

    assert seat.wait(action)["status"] == "succeeded"
    assert (seat.workspace / "log.txt").read_text() == "once\n"


def test_undo_brings_back_a_removed_folder(console):
    seat = console.seat(files={"src/a.py": "a\n", "src/deep/b.py": "b\n"}, preset="autonomous")
    action = run(seat, "rm -rf src")
    assert not (seat.workspace / "src").exists()

    console.call("POST", f"/actions/{action['id']}/undo")

    assert (seat.workspace / "src/deep/b.py").read_text() == "b\n"


def test_a_read_only_seat_gets_the_output_and_changes_nothing(console):
    seat = console.seat(preset="read-only")

    action = run(seat, "echo hi | tee new.txt")

    assert (action["status"], action["result"]["output"], action["result"]["changes"]) == ("succeeded", "hi\n", [])
    assert "discarded" in action["result"]["notes"][-1]
    assert not (seat.workspace / "new.txt").exists()


def test_the_shell_is_no_way_round_a_file_rule_or_the_floor(console):
    seat = console.seat(files={"notes/plan.txt": "hidden words\n"}, preset="autonomous")
    console.set_policy(rule("deny", "files.create", "docs/**") + rule("deny", "files.read", "notes/**"))

    assert run(seat, "mkdir docs; touch ok.txt docs/a.md")["status"] == "denied"
    assert run(seat, "touch .bashrc")["status"] == "pending"
    assert "hidden words" not in run(seat, "cat notes/plan.txt")["result"]["output"]
    assert [path.name for path in seat.workspace.iterdir()] == ["notes"]


def test_one_grant_covers_edits_and_commands_alike(seat):
    seat.act_approved("files.edit", scope="run", path="a.txt", old="one", new="two")

    assert run(seat, "cp a.txt b.txt")["status"] == "succeeded"


def test_agreeing_to_run_a_command_does_not_approve_its_changes(console, seat):
    console.set_policy(rule("ask", "shell.run", "touch *"))
    action = run(seat, "touch b.txt")
    before_running = console.card(action)

    console.approve(action)

    after_running = console.card(action)
    assert [change["path"] for change in after_running["preview"]["files"]] == ["b.txt"]
    assert console.answer(action, digest=before_running["digest"]).status_code == 409
    console.approve(action)
    assert seat.wait(action)["status"] == "succeeded"


def test_an_edited_command_is_rehearsed_afresh(console, seat):
    action = run(seat, "touch wrong.txt")

    console.approve(action, args={"command": "touch right.txt"})

    assert [change["path"] for change in console.card(action)["preview"]["files"]] == ["right.txt"]
    console.approve(action)
    assert seat.wait(action)["approval"]["args"] == {"command": "touch right.txt"}
    assert sorted(path.name for path in seat.workspace.glob("*.txt")) == ["a.txt", "right.txt"]


def test_a_rule_saved_from_a_command_matches_it_literally(console):
    seat = console.seat(files={"web/index.html": ""})
    command = "cd web && touch 'a[1]*'"
    seat.act_approved("shell.run", scope="rule", command=command)
    (seat.workspace / "web/a[1]*").unlink()

    assert run(seat, command)["status"] == "succeeded"
    assert run(seat, "cd web && touch a1x")["status"] == "pending"


@pytest.mark.parametrize(("saved_as", "status"), [("page.txt", "succeeded"), (".bashrc", "pending")])
def test_approving_a_networked_command_covers_its_ordinary_changes_only(console, saved_as, status):
    with site({"/": Reply(b"hello")}) as server:
        seat = console.seat(private_hosts=[server.host])
        action = run(seat, f"curl -sS {server.url}/ -o {saved_as}", network=[server.host])
        assert (action["status"], server.requests) == ("pending", [])

        console.approve(action)

        assert seat.at_rest(action)["status"] == status
    assert server.host in console.call("GET", f"/runs/{action['run']}")["taint"]


def test_output_streams_and_the_operator_can_stop_the_command(console, seat):
    with console.live() as live:
        action = seat.post("shell.run", {"command": "touch b.txt; echo started; sleep 600"}).json()
        output = next(message["output"] for message in map(json.loads, live) if message["output"])

    console.call("POST", f"/actions/{action['id']}/cancel")

    assert output == {action["id"]: "started\n"}
    assert seat.wait(action)["status"] == "cancelled"
    assert not (seat.workspace / "b.txt").exists()


def test_slow_commands_do_not_hold_up_a_read(console, seat):
    for _ in range(20):
        seat.post("shell.run", {"command": "sleep 600"})
    until(lambda: console.items("/actions", status="running"))

    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"


@pytest.mark.parametrize(
    ("command", "decided_by"),
    [
        ("make lint 2>&1 | grep -E 'warn|x && git push'", "builds"),
        ("CI=1 git push", "no pushes"),
        ("cd web && git -C .. push origin", "no pushes"),
        ("timeout 60 git push", "no pushes"),
        ("nice make docs", "builds"),
        ("cat > howto.md <<'END'\ngit push\nEND", "preset:ask"),
        ("cat > howto.md <<END\n$(git push)\nEND", "no pushes"),
    ],
)
def test_only_what_bash_would_run_is_judged(console, seat, command, decided_by):
    console.set_policy(NO_PUSHES)

    checked = console.call(
        "POST", "/policy/check", {"seat": seat.name, "tool": "shell.run", "args": {"command": command}}
    )

    assert checked["rule"] == decided_by


def test_a_cancel_that_comes_while_the_changes_are_judged_still_discards_them(console, seat):
    action = seat.post("shell.run", {"command": "touch f{1..2000}"}).json()
    until((console.home / "actions" / action["id"] / "rehearsal" / "changes.json").exists)

    console.call("POST", f"/actions/{action['id']}/cancel")

    assert seat.at_rest(action)["status"] == "cancelled"
    until(lambda: not (console.home / "actions" / action["id"]).exists())
