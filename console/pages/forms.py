"""Validates the input of a page's form with the same checks as a REST request's body, and words its faults plainly."""

from collections.abc import Mapping
from typing import Any

import orjson
from pydantic import ValidationError

from agents.errors import Invalid
from console.web import bodies
from console.web.bodies import M

# By pydantic's name for a fault. The braces take that fault's context.
_COMPLAINTS = {
    "missing": "fill this in",
    "string_type": "fill this in",
    "string_too_short": "write {min_length:,} or more characters",
    "string_too_long": "write at most {max_length:,} characters",
    "too_long": "give at most {max_length:,}",
    "int_parsing": "enter a whole number",
    "int_parsing_size": "enter a smaller number",
    "int_from_float": "enter a whole number",
    "float_parsing": "enter a number",
    "finite_number": "enter a number",
    "greater_than": "enter a number above {gt:,.0f}",
    "greater_than_equal": "enter {ge:,.0f} or more",
    "less_than": "enter a number below {lt:,.0f}",
    "less_than_equal": "enter {le:,.0f} or less",
    "enum": "choose {expected}",
    "literal_error": "choose {expected}",
    "value_error": "{error}",
}


def checked(shape: type[M], fields: Mapping[str, object]) -> M:
    try:
        return shape.model_validate(bodies.parse(orjson.dumps(fields)))
    except ValidationError as error:
        # The page marks the field that a message begins with, so it gets one fault at a time.
        raise Invalid("bad_body", Invalid.describe([_plainly(error.errors()[0])])) from None


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _plainly(fault: Mapping[str, Any]) -> dict[str, Any]:
    complaint = _COMPLAINTS.get(fault["type"], "this cannot be used as it is written")
    field = [part for part in fault["loc"] if isinstance(part, str)]
    return {"loc": field, "msg": complaint.format_map(fault.get("ctx", {}))}
