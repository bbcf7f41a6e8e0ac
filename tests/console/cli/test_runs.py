import json
import subprocess

from tests.support.crews import Crews
from tests.support.models import Refuse, Say, call, in_order


def test_a_run_is_set_up_started_followed_and_deleted(console, seat, model):
    model.script = in_order(call("files_read", "Looking.", path="a.txt"), Say("It says \x1b[31mone."))
    saved = console.cli("provider", "set", "local", "--url", f"{model.url}/v1")
    assert "Nothing leaves this machine" in saved.stdout
    console.cli("profile", "set", seat.name, "--model", "local/small", "--run-budget", "turns=5")
    done = console.cli("run", "start", seat.name, "Read a.txt.", "--follow")
    run_id, *lines = done.stdout.splitlines()
    assert lines.pop(1).startswith("! The price of local/small is not known")
    assert lines[:3] == ["> Read a.txt.", "│ Looking.", 'files_read {"path": "a.txt"}']
    assert "\x1b" not in done.stdout
    assert "cost unknown" in done.stderr
    assert json.loads(console.cli("run", "show", run_id, "--json").stdout)["budget"]["turns"] == 5
    console.cli("run", "delete", run_id)
    assert not console.items("/runs", seat=seat.name)


def test_following_goes_on_through_a_restart_of_the_console(own_console, model):
    crews = Crews(own_console, model)
    run = crews.start(own_console.seat(), in_order(call("files_create", path="b.txt", text="x"), Say("Done.")))
    card = crews.card()
    command = [*own_console.command, "run", "show", "--follow", run["id"]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=own_console.environment, **pipes) as following:
        assert "approval" in following.stderr.readline()
        own_console.kill()
        assert "Waiting for it" in following.stderr.readline()
        own_console.start()
        own_console.approve(card)
        printed = following.communicate()[0].splitlines()
    assert (following.returncode, printed[0], printed[2:]) == (0, "> Do the task.", ["│ Done."])


def test_a_rejected_key_is_one_line_and_a_failing_exit(console, seat, model):
    crews = Crews(console, model)
    model.script = in_order(Refuse(401, "invalid_api_key"))
    for command in (("provider", "test", crews.model), ("run", "start", seat.name, "x", "-f", "-m", crews.model)):
        done = console.cli(*command, check=False)
        assert done.returncode == 1
        assert "rejected the key" in done.stderr.splitlines()[-1]


def test_agents_md_is_shown_but_not_trusted_without_a_terminal(console):
    seat = console.seat(files={"AGENTS.md": "Use tabs."})
    refused = console.cli("profile", "trust", seat.name, check=False)
    assert (refused.returncode, refused.stdout) == (1, "│ Use tabs.\n")
    console.cli("profile", "trust", seat.name, "--digest", refused.stderr.split()[-1].rstrip("."))
    assert console.call("GET", f"/seats/{seat.name}/profile")["guide"]["trusted"]


def test_a_schedule_is_in_this_machines_zone_unless_that_has_no_name(console, seat, model):
    add = ("schedule", "add", seat.name, "0 9 1 7 *", "Tidy.", "-m", Crews(console, model).model)
    assert "--timezone" in console.cli(*add, TZ="IST-5:30", check=False).stderr
    assert "-07-01 09:00:00 IST" in console.cli(*add, TZ="Asia/Kolkata").stderr
    (added,) = console.items("/schedules")
    console.call("DELETE", f"/schedules/{added['id']}")
    assert (added["timezone"], added["due"][5:16]) == ("Asia/Kolkata", "07-01T03:30")


def test_a_schedule_is_added_paused_and_removed(console, seat, model):
    crews = Crews(console, model)
    added = console.cli("schedule", "add", seat.name, "0 9 * * 1", "Tidy.", "-z", "Asia/Tokyo", "-m", crews.model)
    console.cli("schedule", "pause", added.stdout.strip())
    assert "paused" in console.cli("schedule", "list").stdout
    console.cli("schedule", "remove", added.stdout.strip())
    assert not console.items("/schedules")
