"""Builds the bash line that starts a launched program. Every word of the operator's or an entry's is quoted."""

import shlex
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from agents.errors import Invalid
from agents.launch.entry import Arguments, filled

# The line is one argument of the sandbox's shell, and Linux allows 128 KiB for one.
MAX_LINE_BYTES = 120_000
# Gemini CLI puts so much of a conversation's name in that of its file.
SHORT_NAME_LENGTH = 8


class Start(Enum):
    NEW = auto()
    # The draft has had this program before.
    RESUME = auto()
    # That too, and no other draft has used the program's home since, so its latest conversation is this draft's.
    RESUME_LATEST = auto()


def is_typed(known: Arguments, start: Start) -> bool:
    """Whether a task is typed to the program's terminal, and is not an argument."""
    return known.type_task and (not known.task or start is not Start.NEW)


def build(
    command: Sequence[str], folder: Path, known: Arguments, fields: Mapping[str, str], start: Start, *, batch: bool
) -> str:
    """`fields` has the task, which may be empty, and the name of the draft's conversation."""
    program, *own = command
    task = fields["task"] and (known.batch if batch else () if is_typed(known, start) else known.task)
    lead = known.batch_command if batch and task else ()

    def run(conversation: Sequence[str]) -> str:
        before, after = filled([*known.always, *lead, *conversation], fields), filled(task or (), fields)
        return f"exec {shlex.join([program, *before, *own, *after])}"

    def if_saved(name: str, conversation: Sequence[str]) -> str:
        if known.saved is None:
            return run(conversation)
        pattern = filled(known.saved, {**fields, "conversation": name, "conversation_start": name[:SHORT_NAME_LENGTH]})
        return f"(cd && compgen -G {shlex.quote(pattern)}) >/dev/null && {run(conversation)}"

    lines = [f"cd {shlex.quote(str(folder))} 2>/dev/null"]
    # The operator's own arguments may be a subcommand, or choose a conversation themselves.
    if not own and start is not Start.NEW and known.resume:
        lines.append(if_saved(fields["conversation"], known.resume))
    if not own and start is Start.RESUME_LATEST and known.resume_latest:
        lines.append(if_saved("*", known.resume_latest))
    line = "\n".join([*lines, run(() if own else known.begin)])
    if "\0" in line or len(line.encode(errors="replace")) > MAX_LINE_BYTES:
        message = "The command and the task are too long, or hold a NUL character. Put a long task in a file."
        raise Invalid("bad_command", message)
    return line
