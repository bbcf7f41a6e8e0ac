"""Holds a launched run's model calls to the budgets that the operator has set. It has no others.

The most that a call can cost is set aside while it is under way, so parallel calls cannot overspend. That is kept in
memory, since a launched agent does not outlive the console.
"""

import threading
from collections.abc import Callable

from agents.core.lineage import Lineage
from agents.crews import budgets, profiles
from agents.crews.budgets import Shortfall
from agents.crews.limits import DAY_BUDGET, RUN_BUDGET, Amounts, Measure, chosen
from agents.crews.models import Account, Conversation
from agents.models import Run
from audit.transaction import transactional

_lock = threading.Lock()
# By account and call: the most that each call under way can cost.
_held: dict[str, dict[str, Amounts]] = {}


class Reservation:
    def __init__(self, call_id: str) -> None:
        self._call_id = call_id
        self._accounts: list[str] = []
        # Whether a limit in dollars applies to the call.
        self.limits_cost = False

    def make(self, line: Lineage, most: Callable[[], Amounts]) -> Shortfall | bool:
        """True if the call may go, and False if that depends on what other calls turn out to cost."""
        profile = profiles.of(line.seats[0])
        daily = chosen(profile.day_budget, DAY_BUDGET)
        if not (daily or chosen(profile.run_budget, RUN_BUDGET)):
            return True
        need = most()
        with _lock:
            own, today = accounts = _accounts(line)
            # The day's account also has the defaults, which are for built-in runs.
            today.limits = {measure: limit for measure, limit in today.limits.items() if measure in daily}
            self.limits_cost = Measure.COST in own.limits | today.limits
            for account in accounts:
                account.held = account.held | _held.get(account.id, {})
            if shortfall := budgets.shortfall(accounts, need):
                return shortfall
            if budgets.shortfall(accounts, need, with_held=True):
                return False
            self._accounts = [account.id for account in accounts]
            for name in self._accounts:
                _held.setdefault(name, {})[self._call_id] = need
        return True

    def release(self) -> None:
        """Called once the call has been charged."""
        if not self._accounts:
            return
        with _lock:
            for name in self._accounts:
                del _held[name][self._call_id]
                if not _held[name]:
                    del _held[name]
            self._accounts = []


@transactional
def open_account(run: Run) -> None:
    """Give the run a transcript and an account, unless it has them."""
    if not Account.objects.filter(id=run.id).exists():
        limits = chosen(profiles.of(run.seat).run_budget, RUN_BUDGET)
        Account.objects.create(id=run.id, seat=run.seat.name, limits=limits, cost_chosen=Measure.COST in limits)
        Conversation.objects.create(run=run, task="")


@transactional
def _accounts(line: Lineage) -> list[Account]:
    return budgets.accounts(line)
