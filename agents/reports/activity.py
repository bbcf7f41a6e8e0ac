"""Computes each seat's current state and its counts of recently allowed, asked and denied actions.

It only reads, in a fixed number of queries. Counts of actions whose verdicts can no longer change are cached.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db.models import (
    Case,
    Count,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Left
from django.utils import timezone

from agents import ids
from agents.core import actions, installation, runners
from agents.core.headings import with_endings
from agents.crews.limits import Measure
from agents.crews.models import Account
from agents.gate import approvals
from agents.launch.models import Launch
from agents.models import Action, Run, Seat
from agents.policy.decisions import Verdict
from agents.states import SeatStatus, Status

# Ids begin with the time, so those that share this many digits were made in the same four and a half minutes.
SLOT_DIGITS = 7
SLOTS_IN_AN_HOUR = 14
REMEMBERED = timedelta(days=1)
# An agent thinks between its actions, and still counts as working meanwhile.
WORKING_GRACE = timedelta(minutes=1)
# An id is made a moment before its row is stored.
STORED_WITHIN = timedelta(seconds=30)

_IN_HAND = (Status.QUEUED, Status.RUNNING)

# For each seat's id, how many actions had each verdict in each slot.
Counts = defaultdict[int, Counter[tuple[int, str]]]


class SeatState(StrEnum):
    WAITING = "waiting"
    WORKING = "working"
    IDLE = "idle"
    PAUSED = "paused"
    RETIRED = "retired"
    # Said of its runner.
    OFFLINE = "offline"
    REVOKED = "revoked"


@dataclass(frozen=True)
class Tally:
    allowed: int
    asked: int
    denied: int

    @property
    def total(self) -> int:
        return self.allowed + self.asked + self.denied


@dataclass(frozen=True)
class Activity:
    seat: Seat
    state: SeatState
    pending: int
    # What it waits for, or else what it is doing, or else what it did last.
    action: Action | None
    doing: str | None
    # The last hour in even steps, oldest first, and in sum.
    steps: list[Tally]
    hour: Tally
    # Over the last day, with what launched agents did inside their drafts. None if there was no action.
    prompts_per_100: int | None


def of(seats: Sequence[Seat]) -> list[Activity]:
    now, stopped = timezone.now(), installation.current().stopped
    chosen = [seat.id for seat in seats]
    waiting = approvals.pending().filter(seat__in=chosen).order_by().values_list("seat")
    pending = {seat: (count, oldest) for seat, count, oldest in waiting.annotate(Count("id"), Min("id"))}
    in_hand = dict(actions.in_status(*_IN_HAND).order_by().values_list("seat").annotate(Max("id")))
    newest = Subquery(Action.objects.filter(seat=OuterRef("id")).order_by("-id").values("id")[:1])
    shown = dict(Seat.objects.filter(id__in=chosen).values_list("id", newest))
    shown |= in_hand | {seat: oldest for seat, (_, oldest) in pending.items()}
    found = with_endings(Action.objects.all()).in_bulk([shown[seat] for seat in chosen if shown[seat]])
    is_driven = Q(built_in=True, conversation__paused=False) | Q(launch__isnull=False)
    under_way = Run.objects.filter(is_driven, ended=None)
    driven = set(under_way.values_list("seat", flat=True))
    counts, faults = _ledger(settings.HOME).counts(chosen, now), runners.faults(seats)
    inside = _launched_calls(now)

    def activity(seat: Seat) -> Activity:
        action = found.get(shown[seat.id])
        steps, hour, prompts = _measures(counts[seat.id], inside[seat.name], now)
        waits = pending.get(seat.id, (0, ""))[0]
        doing = action.heading["summary"] if action else None  # type: ignore[attr-defined]
        state = _state(seat, stopped, seat.id in driven, faults.get(seat.id), action, now)
        return Activity(seat, state, waits, action, doing, steps, hour, prompts)

    return [activity(seat) for seat in seats]


def _state(
    seat: Seat, stopped: bool, driven: bool, fault: str | None, action: Action | None, now: datetime
) -> SeatState:
    if seat.status == SeatStatus.RETIRED:
        return SeatState.RETIRED
    if stopped or seat.status == SeatStatus.PAUSED:
        return SeatState.PAUSED
    if fault:
        return SeatState(fault)
    if action and action.pending:
        return SeatState.WAITING
    if driven or (action and (not action.finished or now - action.updated < WORKING_GRACE)):
        return SeatState.WORKING
    return SeatState.IDLE


def _launched_calls(now: datetime) -> Counter[str]:
    """By seat's name, the tool calls of the agents that were launched in the last day or still run."""
    recent = Launch.objects.filter(Q(id__gte=ids.first_at(now - REMEMBERED)) | Q(ended=None))
    calls: Counter[str] = Counter()
    for seat, spent in Account.objects.filter(id__in=recent.values("run")).values_list("seat", "spent"):
        calls[seat] += int(spent.get(Measure.ACTIONS, 0))
    return calls


def _measures(counts: Counter[tuple[int, str]], inside: int, now: datetime) -> tuple[list[Tally], Tally, int | None]:
    last = _slot(ids.first_at(now))
    slots = range(last - SLOTS_IN_AN_HOUR + 1, last + 1)
    series = [[counts.get((slot, verdict), 0) for slot in slots] for verdict in ("allow", "ask", "deny")]
    asked = sum(count for (_, verdict), count in counts.items() if verdict == Verdict.ASK)
    prompts = round(100 * asked / total) if (total := counts.total() + inside) else None
    return list(map(Tally, *series)), Tally(*map(sum, series)), prompts


def _slot(action_id: str) -> int:
    return int(action_id[:SLOT_DIGITS], 16)


class _CountCache:
    """The counts of the actions before a frontier, whose verdicts can no longer change. Only the rest are read."""

    def __init__(self) -> None:
        self._settled: Counts = defaultdict(Counter)
        self._frontier = ""
        self._lock = threading.Lock()

    def counts(self, seats: Sequence[int], now: datetime) -> Counts:
        horizon = ids.first_at(now - REMEMBERED)
        # A command in hand may yet turn out to need the operator.
        oldest_in_hand = actions.in_status(*_IN_HAND).filter(advised=False).values_list("id", flat=True)[:1]
        frontier = min([ids.first_at(now - STORED_WITHIN), *oldest_in_hand])
        counts: Counts = defaultdict(Counter)
        with self._lock:
            start = max(self._frontier, horizon)
            frontier = max(start, frontier)
            _add(self._settled, Action.objects.filter(id__gte=start, id__lt=frontier))
            self._frontier = frontier
            for seat in seats:
                kept = {key: count for key, count in self._settled[seat].items() if key[0] >= _slot(horizon)}
                self._settled[seat], counts[seat] = Counter(kept), Counter(kept)
        _add(counts, Action.objects.filter(seat__in=seats, id__gte=frontier))
        return counts


@cache
def _ledger(home: Path) -> _CountCache:
    return _CountCache()


def _add(counts: Counts, among: QuerySet[Action]) -> None:
    # An action that was put to the operator counts as asked, whatever policy made of it afterwards.
    verdict = Case(When(expires=None, then="verdict"), default=Value(Verdict.ASK.value), output_field=TextField())
    for seat, digits, kind, count in among.values_list("seat", Left("id", SLOT_DIGITS), verdict).annotate(Count("id")):
        counts[seat][_slot(digits), kind] += count
