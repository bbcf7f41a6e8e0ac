"""Reserves and charges spending against the budgets of runs and seats.

A step's maximum cost is reserved before it begins, so parallel children cannot overspend. A run spends from its own
account, from the account of each run above it, and from today's account of each of their seats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from django.utils import timezone

from agents.core import fast_queries
from agents.core.lineage import Lineage
from agents.core.runs import LAUNCHED_PREFIX
from agents.crews import budget_cards
from agents.crews.limits import (
    DAY_BUDGET,
    MAX_REPEATS,
    RUN_BUDGET,
    Amounts,
    Measure,
    chosen,
    counted,
    of_cut_off,
    total,
)
from agents.crews.models import Account, Profile
from agents.models import Run, Seat
from agents.tools.base import Json
from audit.transaction import transactional


@dataclass(frozen=True)
class Shortfall:
    account: Account
    measure: Measure
    # The most that the step can take, and the limit that would leave room for it.
    step: float
    needed: float

    @transactional
    def request(self) -> Json:
        """The arguments of the card. Doubling makes the children that meet one limit ask for the same, on one card."""
        if stored := _find(self.account.id):
            _update(stored, needs=stored.needs | {self.measure.value: self.step})
        limit = self.account.limits[self.measure] * 2
        while limit < self.needed:
            limit *= 2
        return {"account": self.account.id, "measure": self.measure.value, "to": limit}

    def owner(self, line: Lineage) -> Run:
        """The run that stops if the operator says no."""
        if self.account.day is None:
            return next(run for run in line.runs if run.id == self.account.id)
        return next(run for run in reversed(line.runs) if run.seat.name == self.account.seat)


def open_for(run: Run, limits: Amounts, cost_chosen: bool, inherited: Sequence[str]) -> None:
    limits = limits | {Measure.REPEATS.value: MAX_REPEATS}
    Account.objects.create(id=run.id, seat=run.seat.name, limits=limits, cost_chosen=cost_chosen, inherited=inherited)


def accounts(line: Lineage) -> list[Account]:
    """The run's own comes first. Called inside a write."""
    seats = {_day_id(seat): seat for seat in line.seats}
    return [_find(name) or _open_day(seats[name]) for name in (*(run.id for run in line.runs), *seats)]


def shortfall(among: Sequence[Account], need: Amounts, with_held: bool = False) -> Shortfall | None:
    """The first limit that the need would pass. `with_held` supposes that every turn under way costs its most."""
    for account in among:
        needed = total(counted(account.spent), need, *(account.held.values() if with_held else ()))
        for measure in need.keys() & account.limits.keys():
            if needed[measure] > account.limits[measure]:
                return Shortfall(account, Measure(measure), need[measure], needed[measure])
    return None


def hold(among: Sequence[Account], run: Run, most: Amounts) -> list[str]:
    for account in among:
        _update(account, held=account.held | {run.id: most})
    return [account.id for account in among]


def settle(holds: Sequence[str], run: Run, spent: Amounts, cut_off: bool) -> None:
    """Replace what was set aside by what was spent. Of a turn that was cut off, the rest still counts for limits."""
    for account in filter(None, map(_find, holds)):
        others = {holder: most for holder, most in account.held.items() if holder != run.id}
        _spend(account, run.seat, of_cut_off(account.held[run.id], spent) if cut_off else spent, held=others)


def charge(among: Sequence[Account], seat: Seat, spent: Amounts) -> None:
    for account in among:
        _spend(account, seat, spent)


@transactional
def charge_action(line: Lineage) -> Shortfall | None:
    """Count one action of a built-in run, if its budgets have room."""
    need: Amounts = {Measure.ACTIONS.value: 1}
    among = accounts(line)
    if not (short := shortfall(among, need | {Measure.SECONDS.value: 1})):
        charge(among, line.seats[0], need)
    return short


@transactional
def charge_outside(seat: Seat) -> Shortfall | None:
    """Count one action of an outside agent, if the seat's budget for those has room."""
    need: Amounts = {Measure.ACTIONS.value: 1}
    limits = {Measure.ACTIONS.value: seat.outside_actions}
    account = _find(_outside_id(seat)) or _open(_outside_id(seat), seat, limits)
    if not (short := shortfall([account], need)):
        _spend(account, seat, need)
    return short


def set_today(seat: Seat, day_budget: Amounts) -> None:
    """Make a change of the seat's daily limits hold at once."""
    outside: Amounts = {Measure.ACTIONS.value: seat.outside_actions}
    for account_id, limits in ((_day_id(seat), DAY_BUDGET | day_budget), (_outside_id(seat), outside)):
        if account := _find(account_id):
            _set_limits(account, limits)


def set_under_way(seat: Seat, before: Amounts, run_budget: Amounts) -> None:
    """Make a change of the seat's limits for a run hold at once, but for those that a run was started with."""
    under_way = seat.runs.filter(ended=None)
    for account in Account.objects.filter(id__in=under_way.filter(name__startswith=LAUNCHED_PREFIX).values("id")):
        _set_limits(account, chosen(run_budget, RUN_BUDGET))
    changed = dict((RUN_BUDGET | run_budget).items() - (RUN_BUDGET | before).items())
    for account in Account.objects.filter(id__in=under_way.filter(built_in=True).values("id")):
        _set_limits(account, account.limits | {name: changed[name] for name in account.inherited if name in changed})


@transactional
def raise_limit(account_id: str, measure: Measure, to: float) -> float:
    """Returns the limit. One that was set higher while the card waited stays so."""
    account = Account.objects.get(id=account_id)
    limit: float = max(to, account.limits[measure])
    _set_limits(account, account.limits | {measure.value: limit})
    return limit


def today() -> date:
    return timezone.now().date()


def _day_id(seat: Seat) -> str:
    return f"{seat.name}/{today()}"


def _outside_id(seat: Seat) -> str:
    return f"{_day_id(seat)}/outside"


def _find(account_id: str) -> Account | None:
    found = fast_queries.select((Account,), "crews_account WHERE id = %s", [account_id])
    return found[0] if found else None


def _open_day(seat: Seat) -> Account:
    budget = Profile.objects.filter(seat=seat).values_list("day_budget", flat=True).first()
    return _open(_day_id(seat), seat, DAY_BUDGET | (budget or {}))


def _open(account_id: str, seat: Seat, limits: object) -> Account:
    return Account.objects.create(id=account_id, seat=seat.name, day=today(), limits=limits)


def _spend(account: Account, seat: Seat, spent: Amounts, **changes: object) -> None:
    own = total(account.own, spent) if account.seat == seat.name else account.own
    _update(account, spent=total(account.spent, spent), own=own, **changes)


def _set_limits(account: Account, limits: Amounts) -> None:
    _update(account, limits=limits)
    budget_cards.withdraw(account.id, {measure for measure, _ in account.limits.items() - limits.items()})


def _update(account: Account, **changes: object) -> None:
    fast_queries.update(Account, {"id": account.id}, changes)
