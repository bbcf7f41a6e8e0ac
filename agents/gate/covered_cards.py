"""The other waiting cards that a grant or a new rule covers.

They are listed before the operator answers, and only those that the answer names, by id and digest, are released. The
exception is a card that repeats the question about a host which the operator has just saved a rule for.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import QuerySet

from agents.core import grants, headings, lifecycle, principal
from agents.errors import Invalid
from agents.gate import evaluation, stacked_edits
from agents.gate.evaluation import Evaluation
from agents.models import Action, Run
from agents.policy.decisions import Ask, Verdict, with_implied
from agents.policy.judge import decide
from agents.policy.rules import Policy
from agents.states import Status
from audit.events import EventName


@dataclass(frozen=True)
class Release:
    id: str
    digest: str
    summary: str
    warnings: list[str]


class RunQueue:
    """What a run's cards ask for, read once however many of them are then compared."""

    def __init__(self, run: Run, waiting: QuerySet[Action]) -> None:
        held = grants.held_by(run)
        self._open = {
            action_id: frozenset(Ask(**ask) for ask in decision["asks"]) - held
            for action_id, decision in waiting.filter(run_id=run.id).values_list("id", "decision")
        }

    def covered_by(self, action_id: str) -> list[str]:
        """The other cards that need no answer once this one is approved for the run."""
        granted = self._open.get(action_id)
        if granted is None or not all(ask.scope for ask in granted):
            return []
        granted = with_implied(granted)
        return [other for other, asks in self._open.items() if other != action_id and asks <= granted]


def allowed_by(policy: Policy, waiting: QuerySet[Action]) -> list[str]:
    return [each.action.id for each in _evaluations(waiting) if decide(policy, each.request).verdict == Verdict.ALLOW]


def described(waiting: QuerySet[Action], ids: list[str]) -> list[Release]:
    cards = headings.brief(waiting.filter(id__in=ids)).order_by("id").values_list("id", "digest", "heading")  # type: ignore[misc]
    return [Release(id, digest, heading["summary"], heading["warnings"] or []) for id, digest, heading in cards]


def release(waiting: QuerySet[Action], named: Mapping[str, str]) -> None:
    """Let go those of the named cards that policy now allows, just as if they had been requested now."""
    for evaluated in _evaluations(waiting.filter(id__in=list(named))):
        action = evaluated.action
        if action.digest == named[action.id] and evaluated.decision.verdict == Verdict.ALLOW:
            lifecycle.move(
                action, Status.QUEUED, EventName.ACTION_RELEASED, payload=evaluated.payload(), **evaluated.columns()
            )


def release_repeats(waiting: QuerySet[Action], answered: Action) -> None:
    """Let go other runs' cards for the same host and secrets, if policy now allows them."""
    others = waiting.filter(tool=answered.tool).values_list("id", "digest", "preview")
    release(waiting, {id: digest for id, digest, preview in others if preview == answered.preview})


def _evaluations(waiting: QuerySet[Action]) -> Iterator[Evaluation]:
    """A fresh evaluation of each card that could still be carried out."""
    for action_id in list(waiting.values_list("id", flat=True)):
        action, current = principal.of_action(action_id)
        try:
            # An edit that was released a moment ago may be replacing the same file.
            with stacked_edits.turn(action):
                evaluated = evaluation.evaluate(action, current) if action.pending else None
        except Invalid:
            continue
        if evaluated and not evaluated.problem:
            yield evaluated
