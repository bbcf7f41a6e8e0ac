import pytest

from tests.console.mcp.peers import Peer, action_of, call, only_action, text_of, with_progress
from tests.support.consoles import until

NEW_FILE = {"path": "b.txt", "text": "two"}


@pytest.fixture
def release(console, tmp_path, suite):
    """The file that lets the connector's `held` tool answer. It gains a line for each call."""
    console.call("PATCH", "/connectors/suite", {"folders": [str(tmp_path)]})
    yield tmp_path / "release"
    (tmp_path / "release").touch()


def actions(seat):
    return seat.console.items("/actions", seat=seat.name)


def test_a_call_that_outlasts_the_wait_is_pending_and_is_resumed_by_its_id(console, seat, peer):
    pending = peer.call("files_create", wait=0, **NEW_FILE)
    action = action_of(pending)
    assert not pending["isError"]
    assert text_of(pending).startswith("Pending")
    assert f'actions_wait with id "{action["id"]}"' in text_of(pending)
    assert action_of(peer.call("actions_wait", wait=0, id=action["id"]))["status"] == "pending"
    console.approve(action)
    assert text_of(peer.call("actions_wait", id=action["id"])) == "Created b.txt."


def test_progress_rises_while_the_operator_decides(console, seat, peer):
    events = peer.events(with_progress(call("files_create", **NEW_FILE)))
    first, second = next(events)["params"], next(events)["params"]
    assert first["progress"] < second["progress"]
    assert "Waiting for the operator" in first["message"]
    console.approve(only_action(seat, "pending"))
    assert text_of([*events][-1]["result"]) == "Created b.txt."


def test_a_running_commands_last_line_is_its_progress(console, seat, peer):
    events = peer.events(with_progress(call("shell_run", command="seq 50000; tail -f /dev/null")))
    assert any(event["params"]["message"].isdigit() for event in events)
    console.call("POST", f"/actions/{only_action(seat, 'running')['id']}/cancel")
    assert [*events][-1]["result"]["isError"]


def test_a_repeat_joins_until_the_result_is_delivered(console, seat, peer):
    first = action_of(peer.call("files_create", wait=0, **NEW_FILE))
    assert action_of(peer.call("files_create", wait=0, **NEW_FILE)) == first
    console.approve(first)
    seat.console.call("GET", f"/actions/{first['id']}", wait=60)
    assert action_of(peer.call("files_create", **NEW_FILE)) == {"id": first["id"], "status": "succeeded"}
    assert action_of(peer.call("files_create", **NEW_FILE))["id"] != first["id"]


def test_a_result_is_not_delivered_to_a_client_that_has_left(console, seat, peer):
    with peer.begin(call("files_create", **NEW_FILE)):
        action = only_action(seat, "pending")
    console.approve(action)
    only_action(seat, "succeeded")
    assert action_of(peer.call("files_create", **NEW_FILE)) == {"id": action["id"], "status": "succeeded"}


def test_a_retry_joins_a_running_call_whose_client_hung_up(seat, peer, release):
    with peer.begin(call("suite__held", until=str(release))):
        action = only_action(seat, "running")
    assert action_of(peer.call("suite__held", wait=0, until=str(release)))["id"] == action["id"]
    release.touch()
    assert not peer.call("suite__held", until=str(release)).get("isError")
    assert release.read_text() == "called\n"
    peer.call("suite__held", until=str(release))
    assert release.read_text() == "called\n" * 2


def test_a_retry_gets_the_result_of_a_cancelled_call_and_is_told_so(seat, peer, release):
    with peer.begin(with_progress(call("suite__held", 7, until=str(release)))) as connection:
        only_action(seat, "running")
        peer.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})
        release.touch()
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert "Nothing was run again" in text_of(peer.call("suite__held", until=str(release)))
    assert release.read_text() == "called\n"


def test_a_retry_joins_a_call_that_came_back_as_still_running(peer, release):
    first = peer.call("suite__held", wait=0, until=str(release))
    assert text_of(first).startswith("Still ")
    assert action_of(peer.call("suite__held", wait=0, until=str(release)))["id"] == action_of(first)["id"]


def test_two_identical_calls_that_are_both_awaited_both_act(seat, peer, release):
    request = call("suite__held", until=str(release))
    with peer.begin(request), peer.begin(request):
        until(lambda: len(actions(seat)) == 2)
        release.touch()
        until(lambda: release.read_text() == "called\n" * 2)


def test_a_seat_cannot_wait_for_another_seats_action(console, peer):
    action = action_of(peer.call("files_read", path="a.txt"))
    result = Peer(console.seat()).call("actions_wait", id=action["id"])
    assert result["isError"]
    assert "no such action" in text_of(result)


def test_a_token_that_was_rotated_during_the_wait_gets_no_result(console, seat, peer):
    events = peer.events(with_progress(call("files_create", **NEW_FILE)))
    next(events)
    console.call("POST", f"/seats/{seat.name}/rotate")
    console.approve(only_action(seat, "pending"))
    assert "No valid token" in [*events][-1]["error"]["message"]


def test_a_run_cannot_take_the_result_of_another_runs_action(seat, peer):
    action = action_of(peer.call("files_read", path="a.txt"))
    result = Peer(seat, **{"Seatwarden-Run": "clean"}).call("actions_wait", id=action["id"])
    assert result["isError"]
    assert "another run" in text_of(result)
