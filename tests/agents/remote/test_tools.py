import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from console.web.threads import THREADS
from tests.agents.gate.test_guarded_reads import FILES, check_search_under_ask_rules
from tests.support.consoles import until
from tests.support.runners import Middleman, Relay, Runner


@pytest.fixture
def secret(console):
    name, value = f"FAR_{secrets.token_hex(4).upper()}", secrets.token_hex(16)
    console.call("PUT", f"/secrets/{name}", {"value": value})
    yield name, value
    console.call("DELETE", f"/secrets/{name}?unmask=true")


def test_a_pinned_seat_reads_lists_and_searches_the_runners_root(runner):
    seat = runner.seat({"a.txt": "one\n", "src/b.py": "two\n"})
    assert seat.act("files.read", path="a.txt")["result"]["text"] == "one\n"
    assert [item["path"] for item in seat.act("files.list", glob="**/*.py")["result"]["items"]] == ["src/b.py"]
    assert seat.act("files.search", pattern="tw")["result"]["items"] == [{"path": "src/b.py", "line": 1, "text": "two"}]
    assert seat.act("files.read", path="gone.txt")["status"] == "failed"


def test_an_edit_is_previewed_approved_made_and_undone_there(console, runner):
    seat = runner.seat({"a.txt": "one\n"})
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    assert "+two" in console.card(action)["preview"]["files"][0]["diff"]
    assert (runner.root / "a.txt").read_text() == "one\n"
    console.approve(action)
    assert seat.wait(action)["status"] == "succeeded"
    assert (runner.root / "a.txt").read_text() == "two\n"
    runner.check()
    console.call("POST", f"/actions/{action['id']}/undo")
    assert (runner.root / "a.txt").read_text() == "one\n"
    order = ["runner.ordered", "runner.receipt"]
    assert [event["event"] for event in console.events(action)] == [
        *("action.requested", "approval.given", *order, "action.succeeded"),
        *("undo.requested", *order, "undo.succeeded"),
    ]


def test_approved_edits_to_one_file_all_apply_there_until_it_is_changed_by_hand(console, runner):
    seat, file = runner.seat({"a.txt": "a\nb\nc\nd\n"}), runner.root / "a.txt"
    *edits, last = (seat.act("files.edit", path="a.txt", old=old, new=f"{old}\n+") for old in "abcd")
    for action in edits:
        console.approve(action)
    assert [seat.wait(action)["status"] for action in edits] == ["succeeded"] * 3
    assert file.read_text() == "a\n+\nb\n+\nc\n+\nd\n"

    file.write_text(file.read_text().replace("a", "mine"))
    console.approve(last)
    assert seat.wait(last)["error"]["code"] == "target_changed"


def test_a_run_is_undone_there_whole_or_not_at_all(console, runner):
    seat = runner.seat(preset="autonomous")
    files = [runner.root / name for name in ("first.txt", "second.txt")]
    run, _ = (seat.act("files.create", path=file.name, text="x")["run"] for file in files)
    files[0].write_text("by hand")
    assert console.api.post(f"/runs/{run}/undo").status_code == 409
    assert files[1].exists()
    files[0].write_text("x")
    assert len(console.call("POST", f"/runs/{run}/undo")["items"]) == 2
    assert not any(file.exists() for file in files)


def test_files_are_created_moved_and_deleted_there(runner):
    seat = runner.seat(preset="autonomous")
    seat.act("files.create", path="a/b.txt", text="x")
    seat.act("files.move", path="a/b.txt", to="c.txt")
    assert (runner.root / "c.txt").read_text() == "x"
    assert seat.act("files.delete", path="c.txt")["status"] == "succeeded"
    assert not (runner.root / "c.txt").exists()


def test_a_command_is_rehearsed_there_and_applied_only_once_approved(console, runner):
    seat = runner.seat({"a.txt": "one\n"})
    action = seat.act("shell.run", command="cat a.txt | tee b.txt")
    assert (action["status"], action["result"]["output"]) == ("pending", "one\n")
    assert not (runner.root / "b.txt").exists()
    console.approve(action)
    assert seat.wait(action)["result"]["applied"]
    assert (runner.root / "b.txt").read_text() == "one\n"


def test_the_runner_drops_the_changes_of_a_denied_command(console, runner):
    action = runner.seat().act("shell.run", command="echo x > b.txt")
    kept = runner.home / "runner" / "actions" / action["id"]
    runner.check()
    assert kept.exists()
    console.answer(action, "deny")
    runner.check()
    assert not kept.exists()


def test_an_approval_is_void_once_the_file_there_has_changed(console, runner):
    seat = runner.seat({"a.txt": "one\n"})
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    (runner.root / "a.txt").write_text("one more\n")
    console.approve(action)
    assert seat.wait(action)["error"]["code"] == "target_changed"


def test_the_floor_holds_there(runner):
    seat = runner.seat({".env": "KEY=value\n"}, preset="autonomous")
    for path in (".env", "../home/runner/receipts.key"):
        assert seat.act("files.read", path=path)["status"] == "denied"
    output = seat.act("shell.run", command=f"cat .env; ls {runner.home}/runner")["result"]["output"]
    assert "value" not in output and "receipts.key" not in output


def test_a_path_that_a_rule_hides_is_hidden_there(console, runner):
    seat = runner.seat({"plans/a.txt": "merger\n", "c.md": "merger\n", "b.txt": "open\n"}, preset="autonomous")
    deny = '[[rule]]\ndecision = "deny"\ntool = "files.read"\n'
    console.set_policy(f'{deny}match = ["plans/**"]\n{deny}when = "args.path.endsWith(\'.md\')"\n')
    assert [item["path"] for item in seat.act("files.list")["result"]["items"]] == ["b.txt"]
    assert seat.act("files.search", pattern="merger")["result"]["items"] == []
    assert "merger" not in seat.act("shell.run", command="cat plans/a.txt c.md")["result"]["output"]
    assert seat.act("files.move", path="c.md", to="c.txt")["status"] == "denied"


def test_an_ask_rule_on_reading_holds_for_a_search_there(console, runner):
    check_search_under_ask_rules(console, runner.seat(FILES))


def test_no_part_of_a_stored_secret_shows_across_a_cut(runner, secret):
    name, value = secret
    seat = runner.seat({"a.txt": f"it is {value} now\n", f"{value}.txt": ""})
    for offset, limit in ((0, 20), (20, 100), (10, 8)):
        text = seat.act("files.read", path="a.txt", offset=offset, limit=limit)["result"]["text"]
        assert not any(value[start : start + 6] in text for start in range(27))
    assert seat.act("files.search", pattern=value[:6])["result"]["items"] == []
    assert seat.act("files.list", glob=f"{value[:6]}*")["result"]["items"] == []
    # The value lies across the end of the part of a long output that is kept.
    output = seat.act("shell.run", command="printf '%19980s'; cat a.txt; printf '%90000s'")["result"]["output"]
    assert value[:6] not in output
    assert f"[redacted:{name}]" in seat.act("shell.run", command="cat a.txt")["result"]["output"]


def test_a_mask_is_not_written_over_a_value(runner, secret):
    name, value = secret
    seat = runner.seat({"a.txt": f"it is {value} now\n"}, preset="autonomous")
    assert seat.act("files.edit", path="a.txt", old="now", new=f"[redacted:{name}]")["error"]["code"] == "mask"
    assert seat.act("files.edit", path="a.txt", old=value[:6], new="x")["error"]["code"] == "no_match"
    assert seat.act("files.edit", path="a.txt", old="now", new="still")["status"] == "succeeded"
    assert (runner.root / "a.txt").read_text() == f"it is {value} still\n"


def test_output_streams_and_a_command_can_be_stopped(console, runner):
    seat = runner.seat(preset="autonomous")
    with console.live() as socket:
        action = seat.post("shell.run", {"command": "touch made; echo begun; sleep 100"}).json()
        until(lambda: "begun" in socket.recv(60))
    console.call("POST", f"/actions/{action['id']}/cancel")
    assert seat.wait(action)["status"] == "cancelled"
    assert not (runner.root / "made").exists()


def test_a_runner_allows_only_what_its_flags_do(console, tmp_path):
    with Runner(tmp_path) as runner:
        seat = runner.pair(console).seat({"a.txt": "one\n"}, preset="autonomous")
        assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
        assert "--allow-write" in seat.act("files.delete", path="a.txt")["error"]["message"]
        assert "--allow-shell" in seat.act("shell.run", command="true")["error"]["message"]
        runner.stop()
        runner.start("--allow-shell")
        assert seat.act("shell.run", command="true")["status"] == "succeeded"
        assert seat.act("shell.run", command="rm a.txt")["status"] == "denied"
        assert "--allow-network" in seat.act("shell.run", command="true", network=["a.test"])["error"]["message"]
        assert (runner.root / "a.txt").exists()


def test_an_offline_runner_means_nothing_is_done_anywhere_and_its_cards_wait(console, own_runner):
    seat = own_runner.pair(console).seat()
    card = seat.act("files.create", path="b.txt", text="x")
    own_runner.stop()
    assert seat.act("files.create", path="a.txt", text="x")["error"]["code"] == "runner_offline"
    assert console.answer(card).json()["code"] == "runner_offline"
    assert own_runner.check()["status"] == "offline"
    assert not list((console.home / "seats" / seat.name).rglob("*.txt"))

    # Back with another root, it is not what the card was about.
    own_runner.root = own_runner.root.with_name("other")
    own_runner.root.mkdir()
    own_runner.start(*own_runner.flags)
    console.approve(card)
    assert seat.wait(card)["error"]["code"] == "target_changed"


def test_a_runner_that_hangs_keeps_no_other_seat_waiting(console, own_runner, seat):
    held, released = [], threading.Event()

    def hang(reply, capability):
        if capability["step"] == "resolve":
            held.append(capability)
            released.wait()
        return reply

    with Middleman(own_runner) as middleman, ThreadPoolExecutor(THREADS + 2) as agents:
        far = own_runner.pair(console, middleman.address).seat()
        middleman.alter = hang
        try:
            stuck = [agents.submit(far.post, "files.list", {}) for _ in range(THREADS + 2)]
            until(lambda: len(held) >= THREADS)
            assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
            assert not any(call.done() for call in stuck)
        finally:
            released.set()
        own_runner.revoke()


def test_moving_a_seat_to_a_runner_ends_its_grants_and_cards(console, runner):
    seat = console.seat()
    seat.act_approved("files.create", scope="run", path="a.txt", text="x")
    card = seat.act("files.create", path=".bashrc", text="x")
    console.call("PATCH", f"/seats/{seat.name}", {"workspace": None, "runner": runner.name})
    assert seat.wait(card)["status"] == "cancelled"
    assert seat.act("files.create", path="b.txt", text="x")["status"] == "pending"


def test_a_seat_is_pinned_only_to_a_paired_runner_and_with_no_workspace_here(console, runner, tmp_path):
    for choices in ({"runner": "nowhere"}, {"runner": runner.name, "workspace": str(tmp_path)}):
        assert console.api.post("/seats", json={"name": "refused", **choices}).json()["code"] == "bad_runner"


def test_a_command_stops_when_the_console_is_cut_off_and_is_then_settled(console, own_runner, secret):
    with Relay(own_runner.port) as relay, console.live() as socket:
        seat = own_runner.pair(console, relay.address).seat(preset="autonomous")
        command = "touch made; while sleep 0.01; do echo still going; done"
        action = seat.post("shell.run", {"command": command}).json()
        until(lambda: "still going" in socket.recv(60))
        relay.cut()
        until(lambda: seat.wait(action)["status"] == "failed")
        assert "action.unknown" in [event["event"] for event in console.events(action)]
        assert not (own_runner.root / "made").exists()
        own_runner.revoke()
