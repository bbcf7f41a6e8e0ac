"""Queries that load only the heading of each action, since its arguments and preview can be very large."""

from typing import Any

from django.db.models import (
    Case,
    ExpressionWrapper,
    F,
    Q,
    QuerySet,
    When,
)

from agents.fields import Document
from agents.models import Action
from vault import store

_BULKY = ("args", "exact_args", "sight", "touches", "preview", "result")
_ENDING = ("exit_code", "timed_out", "status")
_WITH_ENDING = ("shell.", "web.")


def brief(among: QuerySet[Action]) -> QuerySet[Action]:
    """Actions as a list shows them: each has a `heading` in place of its preview."""
    return among.select_related("seat").defer(*_BULKY).annotate(heading=ExpressionWrapper(F("preview"), _Heading()))


def with_endings(among: QuerySet[Action]) -> QuerySet[Action]:
    """As `brief`, for a list that calls `ending` on each."""
    has_one = Q(*(Q(tool__startswith=family) for family in _WITH_ENDING), _connector=Q.OR)
    return brief(among).annotate(ending=Case(When(has_one, then="result"), output_field=_Ending()))


def ending(action: Action) -> dict[str, Any]:
    """What its result says of how a command or a request ended."""
    if hasattr(action, "ending"):
        return action.ending or {}
    return _ending_in(action.result) if action.tool.startswith(_WITH_ENDING) else {}


def _ending_in(result: dict[str, Any] | None) -> dict[str, Any]:
    return {name: result[name] for name in _ENDING if name in result} if result else {}


def before(action: Action) -> str:
    """The summary of what its run last did, by which the operator can tell which conversation is asking."""
    earlier = Action.objects.filter(run_id=action.run_id, id__lt=action.id).order_by("-id")
    heading = brief(earlier).values_list("heading", flat=True).first()  # type: ignore[misc]
    return str(heading["summary"]) if heading else ""


class _Heading(Document):
    """A preview's summary and warnings. Its diffs may run to megabytes, which would all be redacted on reading."""

    def from_db_value(self, value: str | None, *_: object) -> Any:
        preview = super().from_db_value(value)
        return store.redactor().data({name: preview.get(name) for name in ("summary", "warnings")})


class _Ending(Document):
    def from_db_value(self, value: str | None, *_: object) -> Any:
        return _ending_in(super().from_db_value(value))
