"""Validates the results and touches that a runner reports.

A runner is trusted only about its own files, and cannot use a reply to gain anything beyond them.
"""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict

from agents.confine.egress.hosts import host_touch
from agents.policy.commands import split
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch
from agents.remote.link import RunnerError
from agents.runner.steps import TOOLS
from agents.tools.base import Json
from agents.tools.shell.run import Run


class _Result(BaseModel):
    """The parts of a result on which the console and its clients rely."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Path(_Result):
    path: str


class _Change(_Path):
    kind: str


class _Entry(_Path):
    type: str


class _Match(_Path):
    line: int
    text: str


class _Page(_Result):
    text: str
    truncated: bool
    next: int | None


class _Listing(_Result):
    items: list[_Entry]
    truncated: bool
    next: int | None


class _Matches(_Result):
    items: list[_Match]
    truncated: bool
    left_out: int = 0


class _Command(_Result):
    exit_code: int | None
    output: str
    timed_out: bool
    truncated: bool
    changes: list[_Change]
    notes: list[str]


class _Undone(_Result):
    paths: list[str]
    earlier: list[list[str]] = []


UNDO = "undo"
_RESULTS: dict[str, type[_Result]] = {
    "files.read": _Page,
    "files.list": _Listing,
    "files.search": _Matches,
    "shell.run": _Command,
    UNDO: _Undone,
}


def checked_result(tool: str, result: Json | None) -> Json:
    try:
        _RESULTS.get(tool, _Change).model_validate(result)
    except ValueError as error:
        raise RunnerError("sent a result that makes no sense") from error
    assert result is not None
    return result


def check_touches(tool: str, args: Any, touches: tuple[Touch, ...]) -> None:
    """Commands and hosts follow from the arguments, so a runner can neither add one nor leave one out. Otherwise it
    could slip a command past a rule, or get a grant for a host on a card about a file."""
    expected: list[Touch] = []
    if isinstance(args, Run):
        expected = [*split(args.command).touches(), *(host_touch(tool, host) for host in args.hosts)]
    given, paths = touches[: len(expected)], touches[len(expected) :]
    effect = Effect.READ if TOOLS[tool].read_only else Effect.CHANGE
    if (
        len(given) < len(expected)
        or any(touch not in (ours, replace(ours, scope="")) for touch, ours in zip(given, expected, strict=True))
        or any(touch.kind is not Kind.PATH or touch.tool not in TOOLS for touch in paths)
        or any(touch.scope not in ("", WORKSPACE) or touch.routine for touch in paths)
        or not (expected or any(touch.effect is effect for touch in paths))
    ):
        raise RunnerError("described another action than the one that was asked for")
