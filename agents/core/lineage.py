"""The chain of runs that delegated to a run, and the restrictions that it inherits from them.

A child run never has more permissions than any of its ancestors.
"""

from collections.abc import Callable
from dataclasses import dataclass

from agents.core.runs import is_launched
from agents.models import Run, Seat
from agents.policy.decisions import Preset, Verdict
from agents.policy.rules import Policy
from agents.states import SeatStatus


@dataclass(frozen=True)
class Lineage:
    # The run itself, then its parent, and so on up.
    runs: tuple[Run, ...]
    # Their seats, each once. The first is the run's own.
    seats: tuple[Seat, ...]

    @property
    def barred(self) -> str:
        """Why the run may do nothing just now, whatever its own seat's standing."""
        if self.runs[0].built_in and self.runs[0].ended:
            return "The run has ended."
        halted = next((seat for seat in self.seats[1:] if seat.status != SeatStatus.ACTIVE), None)
        return f"The seat {halted.name}, which delegated this run, is {halted.status}." if halted else ""

    @property
    def in_draft(self) -> bool:
        """A run that was delegated from a draft has no more than its parent, which cannot write to the workspace."""
        return is_launched(self.runs[0]) or any(seat.preset == Preset.DRAFT for seat in self.seats)

    @property
    def draft_source(self) -> Run | None:
        """The parent, if this run's draft is a copy of the parent's and lands in it."""
        own, *above = self.runs
        is_copy = any(run.seat.preset == Preset.DRAFT for run in above) and root_of(above[0].seat) == root_of(own.seat)
        return above[0] if is_copy else None

    def shared(self, column: str) -> tuple[str, ...]:
        """The entries of one of a seat's lists that every seat has."""
        own, *above = (getattr(seat, column) for seat in self.seats)
        return tuple(entry for entry in own if all(entry in theirs for theirs in above))

    def hidden(self, policy: Policy, verdict: Verdict = Verdict.DENY) -> Callable[[str], bool] | None:
        """Whether a rule with this verdict holds back a path from any of the seats. None when no rule could."""
        return policy.within(root_of(self.seats[0])).hides(*(seat.name for seat in self.seats), verdict=verdict)


def root_of(seat: Seat) -> str:
    """The absolute path by which a rule may name the seat's workspace. Empty if that is on a runner."""
    return "" if seat.runner else str(seat.workspace)


def of(run: Run) -> Lineage:
    """A run with no parent costs no query."""
    runs = [run]
    while parent := runs[-1].parent_id:
        runs.append(Run.objects.select_related("seat").get(id=parent))
    return Lineage(tuple(runs), tuple({each.seat_id: each.seat for each in runs}.values()))
