"""Describes the tool calls in a model's reply, for the audit and for a line on a page.

As for Seatwarden's own tools, the audit gets a command in full, but only the size and hash of a file's contents.
"""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from agents.crews.call_text import PATCHED_PATH, subject_of
from agents.model_calls.formats.base import ToolCall, as_text
from agents.model_calls.transcript import MAX_NAME_LENGTH, shortened
from agents.tools.base import Json
from vault.redactor import Redactor

MAX_DEPTH = 16

# The arguments in which the known programs pass a file's contents, in lower case and without underscores.
_CONTENTS = re.compile(r"contents?|filetext|(new|old)(string|str|text|source)|edits|patch(text)?|diff")
# A note can be erased, so its words stay out of the audit.
_MEMORY_TOOLS = ("memory_propose", "memory_search")


def redacted(call: ToolCall, redactor: Redactor) -> ToolCall:
    def name(text: str) -> str:
        return redactor.excerpt(text, 0, MAX_NAME_LENGTH).replace("\0", "")

    args = redactor.data(_each_text(call.args, lambda text: shortened(text, redactor), MAX_DEPTH))
    return ToolCall(name(call.id), name(call.tool), args, call.by_provider)


def for_audit(call: ToolCall, redactor: Redactor) -> Json:
    args = call.args
    if isinstance(args, str) and args.lstrip().startswith("*** Begin Patch"):
        args = {"patch": args}
    if isinstance(args, dict):
        is_note = call.tool.endswith(_MEMORY_TOOLS)
        args = {name: _digest(value) if is_note or _holds_contents(name) else value for name, value in args.items()}
    shown = redacted(ToolCall(call.id, call.tool, args), redactor)
    return {"id": shown.id, "tool": shown.tool, "args": shown.args} | (
        {"by_provider": True} if call.by_provider else {}
    )


def headline(tool: str, args: Any) -> str:
    """The tool with its command or path, on one line. The arguments must have been redacted."""
    return f"{tool}: {subject}" if (subject := subject_of(args)) else tool


def _holds_contents(name: str) -> bool:
    return _CONTENTS.fullmatch(name.lower().replace("_", "")) is not None


def _digest(value: Any) -> Json:
    data = (text := as_text(value)).encode()
    paths = {"paths": PATCHED_PATH.findall(text)} if text.lstrip().startswith("*** Begin Patch") else {}
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()} | paths


def _each_text(value: Any, change: Callable[[str], str], depth: int) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict | list) and not depth:
        return "[nested too deeply to show]"
    if isinstance(value, dict):
        return {name: _each_text(member, change, depth - 1) for name, member in value.items()}
    return [_each_text(item, change, depth - 1) for item in value] if isinstance(value, list) else value
