import json
from datetime import UTC, datetime, timedelta

import pytest

from agents.core.runners import Runner
from agents.remote import manage, polling
from agents.runner.identity import Identity
from agents.runner.pairing import TRIES
from audit.transaction import transactional
from tests.support.consoles import until
from tests.support.runners import Middleman


def try_pairing(console, runner, code, address=None, name=None):
    body = {"name": name or runner.name, "address": address or runner.address, "code": code}
    return console.api.post("/runners", json=body).json()


def events_of(console, runner):
    events = console.items("/audit", q=runner.name)[::-1]
    return [event["event"] for event in events if event["event"].startswith("runner.") and not event["action"]]


def wrong(code):
    return f"{(int(code) + 1) % 10**6:06}"


def test_a_code_pairs_once(console, own_runner):
    assert try_pairing(console, own_runner, wrong(own_runner.code))["code"] == "code_wrong"
    console.cli("runner", "pair", own_runner.name, own_runner.address, own_runner.code)
    assert try_pairing(console, own_runner, own_runner.code, name="second")["code"] == "code_closed"
    listed = {runner["name"]: runner for runner in json.loads(console.cli("runner", "list", "--json").stdout)}
    assert listed[own_runner.name]["offer"]["root"] == str(own_runner.root)
    assert events_of(console, own_runner) == ["runner.pairing_failed", "runner.paired", "runner.changed"]
    console.cli("runner", "revoke", own_runner.name)


def test_wrong_codes_use_up_the_tries(console, own_runner):
    for _ in range(TRIES):
        assert try_pairing(console, own_runner, wrong(own_runner.code))["code"] == "code_wrong"
    assert try_pairing(console, own_runner, own_runner.code)["code"] == "code_closed"


def test_a_party_in_the_middle_can_neither_pair_nor_stand_in_later(console, own_runner, tmp_path):
    Identity(tmp_path)
    with Middleman(own_runner, tmp_path / "tls.pem") as middleman:
        assert try_pairing(console, own_runner, own_runner.code, middleman.address)["code"] == "code_wrong"
        seat = own_runner.pair(console).seat()
        moved = console.call("PATCH", f"/runners/{own_runner.name}", {"address": middleman.address})
        assert "another certificate" in moved["trouble"]
        assert seat.act("files.list")["status"] == "failed"
        assert middleman.orders == []
    assert console.call("PATCH", f"/runners/{own_runner.name}", {"address": own_runner.address})["status"] == "online"


def test_revoking_stops_what_runs_and_is_acknowledged(console, own_runner):
    seat = own_runner.pair(console).seat()
    card = seat.act("files.create", path="a.txt", text="x")
    running = seat.post("shell.run", {"command": "sleep 100"}).json()
    until((own_runner.home / "runner" / "actions" / running["id"]).exists)
    revoked = own_runner.revoke()
    assert revoked["acknowledged"] and revoked["epoch"] == 2
    assert [seat.wait(action)["status"] for action in (card, running)] == ["cancelled", "cancelled"]
    assert seat.act("files.list")["error"]["code"] == "runner_revoked"


def test_revocation_holds_while_the_runner_is_away_and_nothing_granted_outlives_it(console, own_runner):
    seat = own_runner.pair(console).seat()
    seat.act_approved("files.create", scope="run", path="a.txt", text="x")
    own_runner.stop()
    assert "as soon as" in console.cli("runner", "revoke", own_runner.name).stdout
    own_runner.start("--allow-write", "--pair")
    assert seat.act("files.list")["status"] == "denied"
    assert own_runner.check()["acknowledged"]

    own_runner.pair(console)
    assert seat.act("files.create", path="b.txt", text="x")["status"] == "pending"
    events = events_of(console, own_runner)
    # The console may have missed the runner before it was revoked, or only then.
    assert set(events[2:4]) == {"runner.revoked", "runner.offline"}
    assert events[4:6] == ["runner.acknowledged", "runner.paired"]


def test_a_revoked_runner_is_looked_for_ever_less_often_and_then_no_more():
    runner = Runner(revoked=datetime(2020, 1, 1, tzinfo=UTC))

    def is_due(since_revocation, since_visit):
        now = runner.revoked + since_revocation
        return polling.is_due(runner, now - since_visit, now)

    minute, day = timedelta(minutes=1), timedelta(days=1)
    assert is_due(2 * minute, minute) and is_due(2 * day, day)
    assert not is_due(2 * day, minute) and not is_due(8 * day, day)


def test_a_runner_that_is_gone_shows_in_doctor_and_can_be_removed_once_nothing_needs_it(console, own_runner):
    def refusal():
        return console.api.delete(f"/runners/{own_runner.name}").json()["code"]

    seat = own_runner.pair(console).seat(preset="autonomous")
    action = seat.act("files.create", path="a.txt", text="x")
    own_runner.stop()
    assert f"{own_runner.name} does not answer" in console.cli("doctor", check=False).stdout
    assert refusal() == "not_revoked"
    own_runner.revoke()
    assert refusal() == "has_seats"
    console.call("PATCH", f"/seats/{seat.name}", {"runner": ""})

    console.cli("runner", "remove", own_runner.name)

    own_runner.console = None
    assert (refusal(), events_of(console, own_runner)[-1]) == ("no_such_runner", "runner.removed")
    assert not (console.home / "runners" / f"{own_runner.name}.key").exists()
    assert console.api.post(f"/actions/{action['id']}/undo").json()["code"] == "undo_dropped"


def test_a_removal_that_was_not_committed_can_be_repeated(home):
    @transactional
    def lost():
        manage.remove("box")
        raise OSError

    Runner.objects.create(name="box", epoch=1, receipts=0, revoked=datetime(2026, 1, 1, tzinfo=UTC))
    with pytest.raises(OSError):
        lost()
    manage.remove("box")
    assert not Runner.objects.exists()


def test_a_seat_cannot_manage_runners_and_bad_input_is_named(console, seat):
    assert seat.api.get("/runners").status_code == 403
    good = {"name": "box", "address": f"127.0.0.1:{console.port}", "code": "123456"}
    for field, value, code in (
        ("name", "../x", "bad_name"),
        ("address", "http://x", "bad_host"),
        ("code", "1", "bad_code"),
    ):
        assert console.api.post("/runners", json=good | {field: value}).json()["code"] == code
