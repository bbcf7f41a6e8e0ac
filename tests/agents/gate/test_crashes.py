import sqlite3

from console.local.data_folder import DATABASE
from tests.support.consoles import until


def status(console, action):
    return console.call("GET", f"/actions/{action['id']}")["status"]


def running_command(console, seat):
    action = seat.post("shell.run", {"command": "sleep 600", "timeout": 900}).json()
    until(lambda: status(console, action) == "running")
    return action


def test_a_card_survives_a_kill_and_its_edit_happens_once(own_console):
    seat = own_console.seat(files={"a.txt": "one\n"})
    action = seat.act("files.edit", path="a.txt", old="one", new="one two")
    card = own_console.card(action)

    own_console.kill()
    own_console.start()
    own_console.approve(action, digest=card["digest"])

    assert seat.wait(action)["status"] == "succeeded"
    assert (seat.workspace / "a.txt").read_text() == "one two\n"
    own_console.cli("audit", "verify")


def test_an_action_whose_wake_up_was_lost_runs_after_a_restart(own_console):
    seat = own_console.seat()
    action = seat.act("files.create", path="a.txt", text="x")
    own_console.kill()
    with sqlite3.connect(own_console.home / DATABASE) as database:
        database.execute("""UPDATE agents_action SET status = 'queued', approval = '{"decision": "approve"}'""")

    own_console.start()

    assert seat.wait(action)["status"] == "succeeded"


def test_an_action_cut_off_by_a_kill_is_unknown_until_the_operator_settles_it(own_console):
    offline = running_command(own_console, seat := own_console.seat(private_hosts=["127.0.0.1:9"]))
    action = seat.act("shell.run", command="sleep 600", timeout=900, network=["127.0.0.1:9"])
    own_console.approve(action)
    until(lambda: status(own_console, action) == "running")

    own_console.kill()
    own_console.start()

    # An offline rehearsal has no effect, so there is nothing to look into.
    assert (seat.wait(offline)["status"], seat.wait(offline)["error"]["code"]) == ("failed", "interrupted")
    assert "unknown: 1" in own_console.cli("approvals", "list").stderr
    assert [each["id"] for each in own_console.items("/actions", status="unknown")] == [action["id"]]
    own_console.call("POST", f"/actions/{action['id']}/settle", {"status": "failed", "note": "I looked"})
    events = [event["event"] for event in own_console.events(action)]
    assert events == ["action.requested", "approval.given", "action.unknown", "action.settled"]
    assert own_console.api.post(f"/actions/{action['id']}/settle", json={"status": "succeeded"}).status_code == 409


def test_a_write_whose_outcome_was_lost_is_settled_from_its_journal(own_console):
    seat = own_console.seat(preset="autonomous")
    action = seat.act("files.create", path="a.txt", text="x")
    own_console.kill()
    with sqlite3.connect(own_console.home / DATABASE) as database:
        database.execute("UPDATE agents_action SET status = 'running', undo = 'none', result = NULL")

    own_console.start()

    assert status(own_console, action) == "succeeded"
    own_console.call("POST", f"/actions/{action['id']}/undo")
    assert not (seat.workspace / "a.txt").exists()


def test_an_allowed_call_that_a_kill_cut_off_is_joined_once_by_its_repeat(own_console):
    seat = own_console.seat(preset="autonomous", private_hosts=["127.0.0.1:9"])
    own_console.set_policy('[[rule]]\ndecision = "allow"\ntool = "*"\n')
    sending = {"command": "sleep 600", "timeout": 900, "network": ["127.0.0.1:9"]}
    waiting = seat.act("shell.run", command="true")
    acting = seat.post("shell.run", sending).json()
    until(lambda: status(own_console, acting) == "running")
    own_console.kill()
    with sqlite3.connect(own_console.home / DATABASE) as database:
        unstarted = """status = 'queued', result = NULL, exact_args = '{"command":"true"}'"""
        database.execute(f"UPDATE agents_action SET {unstarted} WHERE id = ?", [waiting["id"]])

    own_console.start()

    repeat = seat.post("shell.run", sending).json()
    assert (repeat["id"], repeat["status"], repeat["approval"]) == (acting["id"], "unknown", None)
    assert [seat.act("shell.run", command="true")["id"] == waiting["id"] for _ in range(2)] == [True, False]


def test_stop_everything_cancels_all_and_survives_a_restart(own_console):
    seat = own_console.seat()
    waiting, running = seat.act("files.create", path="a.txt", text=""), running_command(own_console, seat)

    own_console.cli("stop")

    assert [seat.wait(action)["status"] for action in (waiting, running)] == ["cancelled", "cancelled"]
    own_console.kill()
    own_console.start()
    assert own_console.items("/seats")[0]["status"] == "paused"
    assert seat.act("files.list")["status"] == "denied"
    own_console.cli("resume")
    assert seat.act("files.list")["status"] == "succeeded"
