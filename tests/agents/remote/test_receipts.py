import json
import sqlite3
import threading
from contextlib import closing

import pytest

from agents.runner import signing
from agents.runner.messages import Question, Receipt
from tests.support.consoles import PATIENCE_SECONDS, until
from tests.support.runners import EVERYTHING, Middleman, Runner
from tests.support.sites import Reply, site


@pytest.fixture(scope="module")
def _liar(_shared_console, tmp_path_factory):
    with Runner(tmp_path_factory.mktemp("liar"), *EVERYTHING) as runner, Middleman(runner) as middleman:
        yield runner.pair(_shared_console, middleman.address), middleman
        runner.revoke()


@pytest.fixture
def liar(console, _liar):
    """A runner, and a function that makes it alter its replies to some steps. Called with none, it is honest."""
    runner, middleman = _liar

    def lie(steps=(), alter=None):
        middleman.alter = lambda reply, capability: alter(reply) if capability["step"] in steps else reply

    yield runner, lie
    lie()


def rewriting(change):
    def alter(reply):
        report = json.loads(reply["report"])
        change(report)
        return reply | {"report": json.dumps(report)}

    return alter


def now(console, action):
    return console.call("GET", f"/actions/{action['id']}")


@pytest.mark.parametrize(
    ("name", "alter"),
    [
        ("lost", lambda reply: None),
        ("unreceipted", lambda reply: reply | {"receipt": None}),
        ("reworded", rewriting(lambda report: report["done"]["result"].update(size=99))),
        ("unsigned", lambda reply: reply | {"receipt": reply["receipt"] | {"signature": "AAAA"}}),
        ("nonsense", lambda reply: {"type": "reply", "report": 7}),
    ],
)
def test_without_a_true_receipt_an_action_is_unknown_until_one_settles_it(console, liar, name, alter):
    runner, lie = liar
    lie(("act", "settle"), alter)
    action = runner.seat(preset="autonomous").act("files.create", path=name, text="x")
    runner.check()
    assert now(console, action)["status"] == "unknown"
    lie()
    runner.check()
    settled = now(console, action)
    assert (settled["status"], settled["result"]["size"]) == ("succeeded", 1)
    console.call("POST", f"/actions/{action['id']}/undo")
    assert not (runner.root / name).exists()


def test_the_receipt_of_another_order_does_not_count(liar):
    runner, lie = liar
    seat, replies = runner.seat(preset="autonomous"), []
    lie(("act", "settle"), lambda reply: replies.append(reply) or replies[0])
    assert seat.act("files.create", path="first", text="x")["status"] == "succeeded"
    assert seat.act("files.create", path="second", text="x")["status"] == "unknown"


def test_a_signed_result_of_the_wrong_shape_is_not_passed_on(liar):
    runner, lie = liar
    key = signing.load_key(runner.home / "runner" / "receipts.key")

    def alter(reply):
        report = json.dumps({"done": {"result": {"changes": "many"}}})
        receipt = Receipt.model_validate_json(reply["receipt"]["text"])
        signed = signing.sign(receipt.model_copy(update={"report": signing.digest(report)}), key)
        return reply | {"report": report, "receipt": signed.model_dump(mode="json")}

    lie(("rehearse",), alter)
    action = runner.seat().act("shell.run", command="true")
    assert (action["status"], action["result"]) == ("unknown", None)
    # The receipt in its chain is not the one that it gave.
    assert "not the one first given" in runner.check()["broken"]


def test_a_reply_over_the_limit_is_refused(liar):
    runner, lie = liar
    lie(("resolve",), lambda reply: reply | {"report": reply["report"] + " " * (33 << 20)})
    assert runner.seat().act("files.list")["error"]["code"] == "runner_offline"


def test_a_runner_can_neither_hide_a_command_from_policy_nor_claim_a_host(console, liar):
    runner, lie = liar
    seat = runner.seat()
    console.set_policy('[[rule]]\ndecision = "deny"\ntool = "shell.run"\nmatch = ["rm *"]\n')
    lie(("resolve",), rewriting(lambda report: report["resolved"]["touches"][0].update(target="ls")))
    assert "another action" in seat.act("shell.run", command="rm a")["error"]["message"]
    lie(("resolve",), rewriting(lambda report: report["resolved"]["touches"][0].update(scope="host:a.test")))
    assert "another action" in seat.act("files.create", path="a", text="x")["error"]["message"]
    lie(("resolve",), rewriting(lambda report: report["resolved"]["touches"][0].update(routine=True)))
    assert "another action" in seat.act("files.create", path="a", text="x")["error"]["message"]


def test_an_undo_whose_reply_is_lost_can_be_asked_for_again(console, liar):
    runner, lie = liar
    action = runner.seat(preset="autonomous").act("files.create", path="undone", text="x")
    lie(("undo",), lambda reply: None)
    assert console.api.post(f"/actions/{action['id']}/undo").status_code == 409
    lie()
    console.call("POST", f"/actions/{action['id']}/undo")
    assert not (runner.root / "undone").exists()


def test_a_runner_that_was_killed_settles_its_actions_by_itself_when_it_is_back(console, own_runner):
    seat = own_runner.pair(console).seat(preset="autonomous")
    offline = seat.post("shell.run", {"command": "touch made; sleep 100"}).json()
    networked = seat.act("shell.run", command="sleep 100", network=["a.test"])
    console.approve(networked)
    until(lambda: all((own_runner.home / "runner" / "actions" / each["id"]).exists() for each in (offline, networked)))
    own_runner.kill()
    assert [seat.wait(each)["status"] for each in (offline, networked)] == ["unknown", "unknown"]
    own_runner.start(*EVERYTHING)
    until(lambda: now(console, offline)["status"] == "failed")
    assert console.events(offline)[-1]["event"] == "action.settled"
    # What it may have sent, no receipt can tell.
    own_runner.check()
    assert now(console, networked)["status"] == "unknown"


def test_receipts_that_were_removed_show_as_a_broken_chain(console, own_runner):
    seat = own_runner.pair(console).seat()
    seat.act("files.list")
    assert own_runner.check()["receipts"] == 1
    with closing(sqlite3.connect(own_runner.home / "runner" / "ledger.sqlite3")) as ledger, ledger:
        ledger.execute("DELETE FROM receipts")
    seat.act("files.list")
    seat.act("files.list")
    assert own_runner.check()["broken"]
    assert console.items("/audit", q="event:runner.chain_broken")[0]["payload"]["runner"] == own_runner.name


def test_a_revoked_runner_cannot_test_guesses_at_a_secret(console, own_runner):
    guess = Question(texts=(b"a guess at a value",)).model_dump(mode="json")
    with Middleman(own_runner) as middleman:
        own_runner.pair(console, middleman.address)
        middleman.alter = lambda reply, capability: guess
        assert "asked what to mask" in own_runner.revoke()["trouble"]
        middleman.alter = lambda reply, capability: reply
        assert own_runner.check()["acknowledged"]


def test_a_runner_that_has_lost_its_receipts_cannot_show_that_an_action_failed(console, own_runner):
    """The console has seen none of them, so to it the chain looks whole."""
    with Middleman(own_runner) as middleman:
        seat = own_runner.pair(console, middleman.address).seat(preset="autonomous")
        middleman.alter = lambda reply, capability: reply if capability["step"] == "resolve" else None
        action = seat.act("files.create", path="made", text="x")
        own_runner.stop()
        (own_runner.home / "runner" / "ledger.sqlite3").unlink()
        own_runner.start(*EVERYTHING)
        middleman.alter = lambda reply, capability: reply
        own_runner.check()
        assert (own_runner.root / "made").exists()
        assert console.events(action)[-1]["event"] == "runner.receipt"
        assert now(console, action)["status"] == "unknown"
        own_runner.revoke()


def test_sigterm_lets_a_command_end_and_apply_its_changes_and_begins_no_more(console, own_runner):
    released = threading.Event()
    with site({"/": lambda _: released.wait(PATIENCE_SECONDS) and Reply(b"at last")}) as server:
        seat = own_runner.pair(console).seat(preset="autonomous", private_hosts=[server.host])
        ending = seat.act("shell.run", command=f"curl -s {server.url} > got", network=[server.host])
        console.approve(ending)
        endless = seat.post("shell.run", {"command": "touch made; sleep 600", "timeout": 900}).json()
        until(lambda: server.requests and (own_runner.home / "runner" / "actions" / endless["id"]).exists())

        own_runner.process.terminate()
        assert any("is draining" in line for line in own_runner.process.stdout)
        assert seat.act("files.list")["error"]["code"] == "runner_offline"
        released.set()
        assert seat.wait(ending)["status"] == "succeeded"

    own_runner.stop()
    assert seat.wait(endless)["status"] == "failed", "a second signal stops what still runs, and says so"
    assert {path.name: path.read_text() for path in own_runner.root.iterdir()} == {"got": "at last"}
