"""Removes the comments and trailing commas that editors and agent programs allow in their JSON settings."""

import re
from itertools import pairwise

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_TRAILING_COMMA = re.compile(r",\s*+[]}]")


def without_comments(text: str) -> str:
    """With spaces in their place, so that every position stays."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def without_trailing_commas(text: str) -> str:
    masked = _STRING_OR_COMMENT.sub(lambda match: ("x" if match[1] else " ") * len(match[0]), text)
    commas = [match.start() for match in _TRAILING_COMMA.finditer(masked)]
    return "".join(text[start + 1 : end] for start, end in pairwise([-1, *commas, len(text)]))
