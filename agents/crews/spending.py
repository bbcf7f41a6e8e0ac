"""Reports spending by seat and day. A cost that is only partly known is reported as None, never as a lower one."""

from dataclasses import dataclass
from datetime import date, timedelta

from agents.crews import budgets
from agents.crews.limits import SUBSCRIBED, UNCONFIRMED, UNPRICED, Amounts, Measure, total
from agents.crews.models import Account


@dataclass(frozen=True)
class Spend:
    turns: int
    seconds: float
    tokens: int
    actions: int
    cost: float | None
    # Of the turns that have a price.
    known_cost: float
    # Every turn was paid by a subscription, so there is no cost to show.
    subscription: bool
    # The most that turns which were cut off may have used besides. Limits count it.
    unconfirmed_cost: float
    unconfirmed_tokens: int

    @classmethod
    def of(cls, amounts: Amounts) -> "Spend":
        known = amounts.get(Measure.COST, 0)
        return cls(
            turns=int(amounts.get(Measure.TURNS, 0)),
            seconds=round(amounts.get(Measure.SECONDS, 0), 3),
            tokens=int(amounts.get(Measure.TOKENS, 0)),
            actions=int(amounts.get(Measure.ACTIONS, 0)),
            cost=None if amounts.get(UNPRICED) else known,
            known_cost=known,
            subscription=0 < amounts.get(SUBSCRIBED, 0) == amounts.get(UNPRICED) and not known,
            unconfirmed_cost=amounts.get(UNCONFIRMED[Measure.COST], 0),
            unconfirmed_tokens=int(amounts.get(UNCONFIRMED[Measure.TOKENS], 0)),
        )


@dataclass(frozen=True)
class SeatSpend:
    seat: str
    total: Spend
    # By ISO date. A day with no turn is left out.
    days: dict[str, Spend]


def last_days(count: int) -> list[date]:
    return [budgets.today() - timedelta(days=ago) for ago in reversed(range(count))]


def from_day(first: date) -> Amounts:
    """What all seats have spent since that day began."""
    return total(*Account.objects.filter(day__gte=first).values_list("own", flat=True))


def by_seat(days: int) -> list[SeatSpend]:
    """Dearest first. A child's spend is its own seat's here, so that nothing is counted twice."""
    found: dict[str, dict[str, Amounts]] = {}
    for seat, day, own in Account.objects.filter(day__gte=last_days(days)[0]).values_list("seat", "day", "own"):
        if day and Measure.TURNS in own:
            found.setdefault(seat, {})[day.isoformat()] = own
    spends = (
        SeatSpend(seat, Spend.of(total(*amounts.values())), {day: Spend.of(own) for day, own in amounts.items()})
        for seat, amounts in found.items()
    )
    return sorted(spends, key=lambda each: (each.total.known_cost, each.total.tokens), reverse=True)
