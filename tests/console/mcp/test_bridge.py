import json
import subprocess
import sys

from tests.console.mcp.peers import Piped, action_of, call, message, only_action, text_of, with_progress

NEW_FILE = {"path": "b.txt", "text": "two"}


def test_a_waiting_call_holds_up_no_other(console, seat):
    with Piped(console, seat.token) as bridge:
        bridge.send(call("files_create", "slow", **NEW_FILE))
        assert bridge.ask(call("files_read", "quick", path="a.txt"))["id"] == "quick"
        console.approve(only_action(seat, "pending"))
        assert bridge.read()["id"] == "slow"


def test_a_call_that_the_host_has_cancelled_gets_no_answer(console, seat):
    with Piped(console, seat.token) as bridge:
        bridge.send(call("files_create", "slow", **NEW_FILE))
        action = only_action(seat, "pending")
        bridge.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
        bridge.ask(message("ping", id=1))
        console.approve(action)
        only_action(seat, "succeeded")
        assert bridge.ask(message("ping", id=2))["id"] == 2


def test_it_says_when_the_console_is_down_and_goes_on_once_it_is_back(own_console):
    seat = own_console.seat()
    with Piped(own_console, seat.token) as bridge:
        assert bridge.ask(with_progress(call("files_create", **NEW_FILE)))["method"] == "notifications/progress"
        action = only_action(seat, "pending")
        own_console.kill()
        cut_off = next(reply for reply in iter(bridge.read, None) if "id" in reply)
        assert "went away" in text_of(cut_off["result"])
        assert "seatwarden up" in bridge.ask(message("tools/list"))["error"]["message"]
        assert "seatwarden up" in text_of(bridge.ask(call("files_list"))["result"])
        own_console.port = 0
        own_console.start()
        own_console.approve(action)
        joined = bridge.ask(call("files_create", **NEW_FILE))["result"]
        assert action_of(joined) == {"id": action["id"], "status": "succeeded"}


def test_a_missing_or_wrong_token_is_named(console):
    for token, said in [
        ("", "SEATWARDEN_TOKEN"),
        ("a\nb", "control character"),
        ("wrong", "no seat by this token"),
        (console.token, "by seats"),
    ]:
        with Piped(console, token) as bridge:
            assert said in bridge.ask(message("initialize", protocolVersion="2025-11-25"))["error"]["message"]


def test_a_bad_line_gets_an_error_and_disturbs_nothing(console, seat):
    with Piped(console, seat.token) as bridge:
        assert bridge.ask("not json")["error"]["code"] == -32700
        too_large = bridge.ask(call("files_create", path="b.txt", text="x" * 5_000_000))
        assert "4 MiB" in text_of(too_large["result"])
        bridge.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        assert bridge.ask(message("ping", id=2)) == {"jsonrpc": "2.0", "id": 2, "result": {}}


def test_its_options_name_the_run_and_shorten_the_wait(console, seat):
    with Piped(console, seat.token, "--run", "révision", "--wait", "0") as bridge:
        assert action_of(bridge.ask(call("files_create", **NEW_FILE))["result"])["status"] == "pending"
    assert console.call("GET", f"/runs/{only_action(seat, 'pending')['run']}")["name"] == "révision"


def test_a_request_piped_in_is_answered_before_it_exits(console, seat):
    done = console.cli("mcp", input=json.dumps(message("ping")), SEATWARDEN_TOKEN=seat.token)
    assert json.loads(done.stdout)["result"] == {}


def test_it_loads_neither_django_nor_the_sdk():
    check = "import sys, console.cli.root, console.cli.mcp; assert not {'django', 'mcp', 'pydantic'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
