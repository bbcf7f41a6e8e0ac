"""Withdraws the cards that ask for a higher limit, once that limit has changed in another way.

Whoever waited for such a card looks at the budget again, and asks anew if it is still short.
"""

from collections.abc import Callable, Collection
from datetime import date

from agents.core import actions, lifecycle
from agents.crews.models import Account
from agents.errors import Problem
from agents.models import Action
from agents.states import Status
from agents.tools.base import Json

RAISE_TOOL = "budget.raise"
LIMIT_CHANGED = "limit_changed"


def withdraw(account_id: str, measures: Collection[str]) -> None:
    _withdraw(lambda args: args["account"] == account_id and args["measure"] in measures, "The limit was changed")


def withdraw_before(day: date) -> None:
    _withdraw(lambda args: Account.objects.filter(id=args["account"], day__lt=day).exists(), "A new day has begun")


def was_withdrawn(card: Action) -> bool:
    return bool(card.error and card.error["code"] == LIMIT_CHANGED)


def _withdraw(is_outdated: Callable[[Json], bool], cause: str) -> None:
    for card in actions.in_status(Status.PENDING).filter(tool=RAISE_TOOL):
        if is_outdated(card.exact_args):
            lifecycle.end(card, Status.CANCELLED, Problem(LIMIT_CHANGED, f"{cause}, so this needs no answer."))
