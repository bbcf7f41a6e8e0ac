"""Parses and validates the JSON bodies of requests.

It rejects deep nesting, NUL characters, lone surrogates and out-of-range numbers, so that whatever passes can be
stored, hashed and forwarded safely.
"""

import json
import math
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agents.errors import Invalid
from console.web.problems import HttpProblem

MAX_DEPTH = 64
_INTEGERS = range(-(2**63), 2**64)

M = TypeVar("M", bound=BaseModel)


class _Fault(Exception):
    def __init__(self, complaint: str) -> None:
        self.complaint = complaint
        self.path: list[str] = []


def parse(body: bytes) -> Any:
    try:
        document = json.loads(body)
        _check(document, depth=1)
    except RecursionError:
        raise Invalid("bad_body", f"body: JSON may nest {MAX_DEPTH} levels deep at most.") from None
    except ValueError as error:
        raise HttpProblem(
            400, "broken_json", f"body: not valid JSON: {error}. Send one JSON object in UTF-8."
        ) from None
    except _Fault as fault:
        field = ".".join(reversed(fault.path))[:200].encode(errors="backslashreplace").decode().replace("\0", r"\0")
        raise Invalid("bad_body", f"{field or 'body'}: {fault.complaint}") from None
    return document


def validate(shape: type[M], document: object) -> M:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        raise Invalid("bad_body", Invalid.describe(error.errors())) from None


def _check(value: object, depth: int) -> None:
    if isinstance(value, str):
        _check_text(value)
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _Fault(f"JSON may nest {MAX_DEPTH} levels deep at most.")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                if isinstance(key, str):
                    _check_text(key)
                _check(item, depth + 1)
            except _Fault as fault:
                fault.path.append(str(key))
                raise
    elif (isinstance(value, float) and not math.isfinite(value)) or (isinstance(value, int) and value not in _INTEGERS):
        raise _Fault("a number must be finite and fit in 64 bits. Send it as a string.")


def _check_text(text: str) -> None:
    if "\0" in text:
        raise _Fault("text may not hold a NUL character. Remove it.")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise _Fault("text holds half of a surrogate pair. Send whole characters.") from None
