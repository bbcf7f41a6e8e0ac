"""Queries that load only the heading of each action, since its arguments and preview can be very large."""

from typing import Any

from django.db.models import (
    ExpressionWrapper,
    F,
    QuerySet,
)

from agents.fields import Document
from agents.models import Action
from vault import store

_BULKY = ("args", "exact_args", "sight", "touches", "preview", "result")


def brief(among: QuerySet[Action]) -> QuerySet[Action]:
    """Actions as a list shows them: each has a `heading` in place of its preview."""
    return among.select_related("seat").defer(*_BULKY).annotate(heading=ExpressionWrapper(F("preview"), _Heading()))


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
