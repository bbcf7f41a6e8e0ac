"""Verifies and executes the console's orders on a runner.

An order needs a capability that the paired console signed for this runner, epoch and job. The capability must not have
expired, and can be used only once.
"""

import logging
import threading
import time
from collections.abc import Callable

from agents.errors import Failed, Problem, Refused, Uncertain
from agents.runner import signing
from agents.runner.identity import Identity
from agents.runner.in_flight import InFlightSteps
from agents.runner.ledger import Ledger
from agents.runner.messages import Capability, Fault, Order, Reply, Report, StatusQuery, Step, Undoing, Work
from agents.runner.pairing import RunnerClaim
from agents.runner.steps import Caller, StepExecutor

logger = logging.getLogger(__name__)

NEVER_ARRIVED = Failed("never_arrived", "The order never reached the runner.")
FORGOTTEN = Uncertain("no_record", "The runner has no record of the order, and has started anew since it was sent.")


class Orders:
    def __init__(self, identity: Identity, ledger: Ledger, site: StepExecutor, tell: Callable[[str], None]) -> None:
        self._identity, self._ledger, self._site, self._tell = identity, ledger, site, tell
        self.hands = InFlightSteps()
        # Held while an order is admitted, so that none slips in during a change of epoch.
        self._lock = threading.RLock()
        for capability, networked in ledger.unconcluded():
            ledger.conclude(capability, site.recover(capability, networked))

    def obey(self, order: Order, caller: Caller) -> Reply:
        try:
            with self._lock:
                capability = self._signed_for_us(order)
                if first := self._ledger.reply(capability):
                    return first
                if capability.step is Step.REVOKE:
                    return self._revoke(capability)
                self._admit(capability, order.job)
        except Refused as refusal:
            return _plain(Report(fault=Fault.of(refusal)))
        if capability.step is Step.SETTLE:
            return self._settle(Capability.model_validate_json(order.job))
        report = self._attempt(capability, order.job, caller)
        self.hands.note(capability, report)
        return self._ledger.conclude(capability, report) if capability.step.has_receipt else _plain(report)

    def bind(self, console: str) -> RunnerClaim:
        """Obey this console from now on, and no other."""
        with self._lock:
            self._identity.advance(console, active=True)
            self.hands.stop_all()
            seq, head = self._ledger.head()
            self._tell("Paired with a console.")
            return RunnerClaim(key=self._identity.public, epoch=self._identity.bond.epoch, seq=seq, head=head)

    def _signed_for_us(self, order: Order) -> Capability:
        capability = signing.verified(Capability, order.capability, self._identity.bond.console)
        if capability is None or capability.runner != self._identity.public:
            raise Refused("not_paired", "The runner is not paired with this console. Ask the operator to pair it.")
        if capability.digest != signing.digest(order.job):
            raise Refused("wrong_job", "The runner was given a capability that is for other arguments.")
        return capability

    def _admit(self, capability: Capability, job: str) -> None:
        bond = self._identity.bond
        if not bond.active or capability.epoch != bond.epoch:
            raise Refused("revoked", "The runner has been revoked. Ask the operator to pair it again.")
        if capability.expires < time.time():
            raise Refused("clocks_differ", "The order had expired by the runner's clock. Check both machines' clocks.")
        networked = capability.step is Step.REHEARSE and bool(Work.model_validate_json(job).args.get("network"))
        if not self._ledger.spend(capability, networked):
            raise Refused("used", "The runner was given a capability that has been used.")

    def _revoke(self, capability: Capability) -> Reply:
        """It only takes away, so it is obeyed whatever the clocks say, and acknowledged as often as it is asked."""
        bond = self._identity.bond
        if bond.active and capability.epoch == bond.epoch:
            self._identity.advance(bond.console, active=False)
            self.hands.stop_all()
            self._tell("The console has revoked this runner. Start it again to get a new code.")
        return self._ledger.conclude(capability, Report())

    def _settle(self, lost: Capability) -> Reply:
        """Between two starts the ledger may have been lost or put back from a copy, so its silence proves nothing."""
        verdict = NEVER_ARRIVED if lost.start == self._site.start else FORGOTTEN
        return self._ledger.void(lost, Report(fault=Fault.of(verdict))) or _plain(Report())

    def _attempt(self, capability: Capability, job: str, caller: Caller) -> Report:
        try:
            if capability.step is Step.STATUS:
                return self._status(StatusQuery.model_validate_json(job))
            if capability.step is Step.UNDO:
                return self._site.undo([capability.action, *Undoing.model_validate_json(job or "{}").earlier])
            work = Work.model_validate_json(job)
            self.hands.require_room(work)
            return self._site.perform(capability, work, caller)
        except Problem as problem:
            return Report(fault=Fault.of(problem))
        except Exception:
            logger.exception("The step %s of action %s broke off", capability.step, capability.action)
            message = "The action broke off on the runner, whose log has the cause. Check before you repeat it."
            return Report(fault=Fault.of(Uncertain("broke_off", message)))

    def _status(self, visit: StatusQuery) -> Report:
        for action in visit.forget:
            self._site.forget(action)
        self._ledger.forget(visit.forget)
        # Read first, so that a head beyond the console's always comes with the receipts that lead to it.
        _, head = self._ledger.head()
        return Report(offer=self._site.offer, receipts=self._ledger.receipts(visit.after), head=head)


def _plain(report: Report) -> Reply:
    return Reply(report=report.model_dump_json(exclude_defaults=True))
