import secrets
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agents.runner import signing
from agents.runner.identity import Identity
from agents.runner.ledger import Ledger
from agents.runner.messages import Capability, Order, Receipt, Report, RunnerOptions, Step, Work
from agents.runner.orders import Orders
from agents.runner.pairing import PairingCode
from agents.runner.steps import Caller, StepExecutor
from tests.support.consoles import ROOT


class Bench:
    """A runner without its socket, and the key of its console."""

    def __init__(self, folder):
        self.folder, self.root, self.key = folder, folder / "root", Ed25519PrivateKey.generate()
        self.root.mkdir()
        self.start()
        self.orders.bind(signing.public(self.key))

    def start(self):
        self.identity = Identity(self.folder / "state")
        self.ledger = Ledger(self.folder / "state" / "ledger", self.identity.key)
        offer = RunnerOptions(root=str(self.root), write=True, shell=False, network=False)
        self.site = StepExecutor(offer, self.folder / "state", self.folder / "state", (), 1)
        self.orders = Orders(self.identity, self.ledger, self.site, lambda text: None)

    def restart(self):
        self.ledger.close()
        self.start()

    def close(self):
        self.ledger.close()

    def order(self, step, job, key=None, **claims):
        facts = {"runner": self.identity.public, "epoch": 1, "seat": "s", "tool": "files.create", "action": "a1"}
        facts |= {"digest": signing.digest(job), "nonce": secrets.token_hex(32), "expires": int(time.time()) + 60}
        return Order(capability=signing.sign(Capability(step=step, **facts | claims), key or self.key), job=job)

    def creating(self, path="a.txt", **claims):
        work = Work(args={"path": path, "text": "x"})
        found = self.report(self.order(Step.RESOLVE, work.model_dump_json())).resolved
        job = work.model_copy(update={"state": found.state}).model_dump_json()
        return self.order(Step.ACT, job, start=found.start, **claims)

    def obey(self, order):
        return self.orders.obey(order, CALLER)

    def report(self, order):
        return Report.model_validate_json(self.obey(order).report)


CALLER = Caller(threading.Event(), print, print)


@pytest.fixture
def bench(tmp_path):
    with closing(Bench(tmp_path)) as made:
        yield made


@pytest.mark.parametrize(
    ("claims", "code"),
    [
        ({"key": Ed25519PrivateKey.generate()}, "not_paired"),
        ({"runner": "0" * 64}, "not_paired"),
        ({"digest": "0" * 64}, "wrong_job"),
        ({"epoch": 0}, "revoked"),
        ({"expires": 1}, "clocks_differ"),
    ],
)
def test_a_capability_that_does_not_fit_is_refused(bench, claims, code):
    assert bench.report(bench.creating(**claims)).fault.code == code
    assert not list(bench.root.iterdir())


@pytest.mark.parametrize(("was", "now"), [('"seat":"s"', '"seat":"t"'), ("files.create", "files.delete")])
def test_a_capability_cannot_be_turned_to_another_seat_or_tool(bench, was, now):
    order = bench.creating()
    forged = order.capability.model_copy(update={"text": order.capability.text.replace(was, now)})
    assert bench.report(order.model_copy(update={"capability": forged})).fault.code == "not_paired"


def test_a_duplicate_gets_the_first_receipt_and_does_not_act_again_even_after_a_restart(bench):
    order = bench.creating()
    first = bench.obey(order)
    (bench.root / "a.txt").unlink()
    assert bench.obey(order) == first
    bench.restart()
    assert bench.obey(order) == first
    assert not (bench.root / "a.txt").exists()


def test_a_capability_with_no_receipt_is_single_use_too(bench):
    order = bench.order(Step.RESOLVE, Work(args={"path": "a.txt", "text": "x"}).model_dump_json())
    assert bench.report(order).resolved
    bench.restart()
    assert bench.report(order).fault.code == "used"


def test_receipts_are_signed_and_chained(bench):
    first, second = (bench.obey(bench.creating(path, action=path)).receipt for path in ("a", "b"))
    one, two = (signing.verified(Receipt, each, bench.identity.public) for each in (first, second))
    assert (one.seq, one.previous, two.seq, two.previous) == (1, signing.ORIGIN, 2, signing.digest(first.text))


def test_an_order_that_was_settled_as_lost_cannot_arrive_late(bench):
    late = bench.creating()
    assert bench.report(bench.order(Step.SETTLE, late.capability.text)).fault.code == "never_arrived"
    assert bench.report(late).fault.code == "never_arrived"
    assert not list(bench.root.iterdir())


def test_a_ledger_that_was_put_back_from_a_copy_does_not_deny_an_order(bench):
    order = bench.creating()
    bench.close()
    copy = (bench.folder / "state" / "ledger").read_bytes()
    bench.start()
    assert bench.report(order).done
    bench.close()
    (bench.folder / "state" / "ledger").write_bytes(copy)
    bench.start()
    assert bench.report(bench.order(Step.SETTLE, order.capability.text)).fault.kind == "Uncertain"


def test_revoking_advances_the_epoch_and_voids_what_was_signed_before(bench):
    earlier = bench.creating()
    assert bench.obey(bench.order(Step.REVOKE, "")).receipt
    bench.restart()
    assert bench.identity.bond.epoch == 2
    assert bench.report(earlier).fault.code == "revoked"
    assert bench.report(bench.order(Step.ACT, earlier.job, epoch=2)).fault.code == "revoked"


def test_a_change_made_just_before_a_crash_gets_its_receipt_from_the_journal(bench):
    order = bench.creating()
    capability = Capability.model_validate_json(order.capability.text)
    bench.ledger.spend(capability)
    bench.site.perform(capability, Work.model_validate_json(order.job), CALLER)
    bench.restart()
    assert bench.report(order).done.undoable


def test_a_code_expires():
    assert PairingCode().take_try()
    assert not PairingCode(seconds=0).take_try()


def test_a_runner_loads_neither_django_nor_the_vaults_store():
    program = "import sys, console.cli.runners, agents.runner.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert not {"django", "celery", "keyring", "vault.store"} & set(loaded)
