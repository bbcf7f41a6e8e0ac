"""Runs a script as far as its next call, in a process of the Monty interpreter that serves no other script.

Monty has no files, network or environment unless its host supplies them, and nothing here does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson
import pydantic_monty as monty

from agents.scripts import tool
from agents.scripts.live import Script
from agents.tools.base import Json

# The function for a tool whose name is not a Python name.
CALL = "call"
MAX_ARGUMENTS_LENGTH = 1_000_000
# After so long the process is killed, in case it does not notice its own limit.
MAX_STEP_SECONDS = 2 * tool.MAX_SECONDS
# More is kept than is shown, so that the cut comes after redaction and never halves a secret.
KEPT_LENGTH = 2 * tool.MAX_OUTPUT_LENGTH
USAGE = 'Give a tool keyword arguments, as in files_read(path="a.txt"), or use call("files_read", {"path": "a.txt"}).'


@dataclass(frozen=True)
class Ended:
    value: Any = None
    traceback: str = ""


def step(script: Script, answer: Json | Exception, is_tool: Callable[[str], bool]) -> Ended | None:
    """Start the script, or give its call the answer. Unless it ends, it is left at the next call that it wants."""

    def printed(stream: str, text: str) -> None:
        script.output += text[: KEPT_LENGTH - len(script.output)]

    # The time is counted across snapshots, and only while the script computes.
    limits = monty.ResourceLimits(max_feed_duration_secs=tool.MAX_SECONDS, max_memory=tool.MAX_MEMORY_BYTES)
    try:
        pool = script.pool or script.keep(
            monty.Monty(min_processes=0, max_processes=1, request_timeout=MAX_STEP_SECONDS)
        )
        with pool.checkout(limits=limits, os_policy={"sleep": "call_host"}) as session:
            if not script.snapshot:
                return _to_next_call(script, session.feed_start(script.code, print_callback=printed), is_tool)
            at = session.load_snapshot(script.snapshot, print_callback=printed)
            assert isinstance(at, monty.FunctionSnapshot)
            at = at.resume({"exception": answer} if isinstance(answer, Exception) else {"return_value": answer})
            return _to_next_call(script, at, is_tool)
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        return Ended(traceback=error.display()[:KEPT_LENGTH])
    except monty.MontyError as error:
        return Ended(traceback=f"The interpreter stopped: {error}"[:KEPT_LENGTH])


def _to_next_call(script: Script, at: monty.SyncSnapshot, is_tool: Callable[[str], bool]) -> Ended | None:
    while not isinstance(at, monty.MontyComplete):
        if isinstance(at, monty.NameLookupSnapshot) and (at.variable_name == CALL or is_tool(at.variable_name)):
            at = at.resume(value=_function_named(at.variable_name))
        elif isinstance(at, monty.FunctionSnapshot) and not at.is_os_function:
            try:
                script.wanted = _call(at.function_name, at.args, at.kwargs)
            except TypeError as mistake:
                at = at.resume({"exception": mistake})
            else:
                script.snapshot = at.dump()
                return None
        else:
            # With no handler or mount, this raises the fitting error in the script.
            at = at.resume_auto()
    try:
        return Ended(_as_json(at.output, tool.MAX_OUTPUT_LENGTH, "The script's last expression"))
    except TypeError as mistake:
        return Ended(traceback=f"TypeError: {mistake}")


def _function_named(name: str) -> Callable[[], None]:
    """Only its name crosses into the script, so that a tool can be passed around like any function."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _call(name: str, positional: tuple[Any, ...], keywords: Json) -> tuple[str, Json]:
    given, named = _as_json([positional, keywords], MAX_ARGUMENTS_LENGTH, "A call's arguments")
    match given if name == CALL else [name, *given]:
        case [str(called)]:
            return called, named
        case [str(called), dict(args)]:
            return called, args | named
    raise TypeError(USAGE)


def _as_json(value: Any, room: int, what: str) -> Any:
    # Weighed first, since a small value whose parts share their own parts can be of any size once written out.
    unweighed, left = [value], room
    while unweighed and left >= 0:
        part = unweighed.pop()
        left -= 1 + (len(part) if isinstance(part, str | dict | list | tuple | set | frozenset) else 0)
        if isinstance(part, dict):
            unweighed += [*part, *part.values()]
        elif isinstance(part, list | tuple | set | frozenset):
            unweighed += part
        elif isinstance(part, int | float):
            left -= part.bit_length() // 4 if isinstance(part, int) else 8
    if left < 0:
        raise TypeError(f"{what} may hold {room:,} characters at most. Use less at a time.")
    try:
        return orjson.loads(orjson.dumps(value, default=_as_list, option=orjson.OPT_NON_STR_KEYS))
    except TypeError as error:
        raise TypeError(f"{what} must be plain JSON data ({error}). Convert it with str().") from None


def _as_list(value: object) -> list[Any]:
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    raise TypeError
