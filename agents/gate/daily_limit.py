"""The limit on how many actions a seat's outside agents may take in a day. Built-in runs have budgets of their own."""

from dataclasses import replace

from agents import ids
from agents.core import actions, runs
from agents.core.principal import Principal
from agents.crews import budget_cards, budgets
from agents.errors import Refused
from agents.gate import evaluation, intent
from agents.gate.evaluation import Evaluation
from agents.models import Installation, Seat

USED_UP = "The seat has used up today's actions. The operator has been asked for more: stop, and tell them."


def charge(evaluated: Evaluation) -> Evaluation:
    """Count the action. Past the limit, deny it and ask the operator to raise the limit."""
    action = evaluated.action
    if not action.seat.outside_actions or not evaluated.tool.metered:
        return evaluated
    if action.run.built_in or action.observed or evaluated.problem:
        return evaluated
    if (shortfall := budgets.charge_outside(action.seat)) is None:
        return evaluated
    _ask_for_more(action.seat, shortfall)
    return replace(evaluated, problem=Refused("over_budget", USED_UP))


def _ask_for_more(seat: Seat, shortfall: budgets.Shortfall) -> None:
    # In the standing run, so that all the seat's agents share the one card.
    principal = Principal(seat, runs.start(seat, ""), Installation.objects.get())
    request = evaluation.new_action(principal, budget_cards.RAISE_TOOL, shortfall.request(), ids.new())
    card = intent.record(evaluation.evaluate(request, principal))
    if card.finished:
        actions.mark_delivered(card)
