"""Tells whether a URI is an expansion of an RFC 6570 template, in time that no template can make exponential."""

import re

_EXPRESSION = re.compile(r"\{([^{}]*)\}")
# An expression with one of these operators expands to nothing, or to text that starts with the operator.
_LEADING = ("#", ".", "/", ";", "?", "&")
_SPANS_SEGMENTS = ("+", "#", "/", "?", "&")


def matches(template: str, uri: str) -> bool:
    first, *rest = _EXPRESSION.split(template)
    places = {len(first)} if uri.startswith(first) else set()
    for expression, literal in zip(rest[::2], rest[1::2], strict=True):
        places = {end + len(literal) for end in _ends(expression, uri, places) if uri.startswith(literal, end)}
    return len(uri) in places


def _ends(expression: str, uri: str, starts: set[int]) -> set[int]:
    """Every place at which the expression's text can end, if it begins at one of `starts`."""
    ends, within = set(starts), False
    leading, spans = expression.startswith(_LEADING), expression.startswith(_SPANS_SEGMENTS) or "*" in expression
    for place in range(min(starts, default=len(uri)), len(uri)):
        begins = place in starts and (not leading or uri[place] == expression[0])
        within = (within or begins) and (spans or uri[place] != "/")
        if within:
            ends.add(place + 1)
    return ends
