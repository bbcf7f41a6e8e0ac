"""Compiles and evaluates a rule's `when` condition, which is written in CEL (Common Expression Language).

A condition gives true or false, or raises `Undecidable`. An error is never treated as false.
"""

import re
from collections.abc import Mapping
from typing import Any

from agents.policy.decisions import Request
from agents.policy.touches import Kind, Touch

MAX_LENGTH = 1000

_SAMPLE: dict[str, Any] = {
    "seat": "",
    "run": {"id": "", "tainted": False, "source": ""},
    "tool": "",
    "args": {},
    "effect": "",
}
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_BOUND_NAME = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)")
_RUN_FIELD = re.compile(r"(?<![\w.])run\.(\w+)")
_TYPE_NAMES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}


class Undecidable(Exception):
    """A condition is not valid, or gave neither true nor false."""


class Facts:
    """What a condition may know of one touch. Handing values to CEL is the slow part, so it is done once."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        import cel

        try:
            self.context = cel.Context(dict(values))
        except Exception as error:
            raise Undecidable("the arguments cannot be read as CEL values") from error

    @classmethod
    def of(cls, request: Request, touch: Touch) -> "Facts":
        # A path is judged by its real name, and one that a command changed as if a file tool had been called on it.
        args = dict(request.args) if touch.tool == request.tool or touch.kind is not Kind.PATH else {}
        if touch.kind is Kind.PATH:
            args["path"] = touch.target
        run = {"id": request.run, "tainted": bool(request.taint), "source": request.taint}
        return cls({"seat": request.seat, "run": run, "tool": touch.tool, "args": args, "effect": touch.effect.value})


class Condition:
    def __init__(self, source: str) -> None:
        import cel

        if len(source) > MAX_LENGTH:
            raise Undecidable(f"it is longer than {MAX_LENGTH} characters; split it over several rules")
        self.source = source
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            detail = re.search(r"<input>:\d+:(\d+): (.*?)(?: expecting|$)", str(error), re.MULTILINE)
            raise Undecidable(f"{detail[2]} at character {detail[1]}" if detail else str(error)) from error
        self._check_names(_STRING.sub("''", source))
        self._try_out()

    def holds(self, facts: Facts) -> bool:
        try:
            result = self._program.execute(facts.context)
        except KeyError as error:
            raise Undecidable(f"there is no field {error}; test for it first with has()") from error
        except Exception as error:
            raise Undecidable(str(error)) from error
        if not isinstance(result, bool):
            raise Undecidable("it gives neither true nor false")
        return result

    def _check_names(self, code: str) -> None:
        if unknown := set(self._program.variables()) - {*_SAMPLE, *_TYPE_NAMES, *_BOUND_NAME.findall(code)}:
            raise Undecidable(f"{min(unknown)} is unknown; use {', '.join(_SAMPLE)}")
        if unknown := set(_RUN_FIELD.findall(code)) - set(_SAMPLE["run"]):
            raise Undecidable(f"run.{min(unknown)} is unknown; run has {', '.join(_SAMPLE['run'])}")

    def _try_out(self) -> None:
        """CEL's types are checked only by running it. Which arguments there will be cannot be known yet."""
        try:
            self.holds(Facts(_SAMPLE))
        except Undecidable as error:
            if not (isinstance(error.__cause__, KeyError) and "args" in self._program.variables()):
                raise
