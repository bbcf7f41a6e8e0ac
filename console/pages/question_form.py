"""Reads the form on the card of a connector's question. Fields and choices are posted by position, never by name."""

import math
from typing import Any

from django.http import QueryDict

from agents.connectors import questions
from agents.connectors.questions import FormField
from agents.errors import Invalid
from agents.models import Action
from agents.tools.base import Json


def answers(action: Action, posted: QueryDict) -> Json:
    """A field that was left empty is None."""
    fields = questions.fields(action.args.get("form", {}))
    return {field.name: _value(field, posted.getlist(f"answer{place}")) for place, field in enumerate(fields)}


def _value(field: FormField, texts: list[str]) -> Any:
    text = texts[0] if texts else ""
    chosen = [value for place, (value, _) in enumerate(field.choices) if str(place) in texts]
    if field.type == "array":
        return chosen if chosen or field.required else None
    if field.choices:
        return chosen[0] if chosen else None
    if field.type == "boolean":
        return bool(text)
    if not text or field.type == "string":
        return text or None
    try:
        number = int(text) if text.lstrip("-").isdigit() else float(text)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise Invalid("bad_answer", f"{field.label[:100]}: give a number.")
