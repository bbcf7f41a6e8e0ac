"""The operator's shell in a draft: a bash on a terminal of the sandbox's own, confined like the agent's commands."""

import fcntl
import os
import struct
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agents.confine.sandbox.joined import Joined
from agents.drafts import lifecycle, live
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict
from agents.states import Actor
from audit.events import EventName

# The start-up files in the draft's home are the agent's, so none is read.
SHELL = r"unset NO_COLOR PAGER EDITOR GIT_EDITOR; PS1='draft:\w\$ ' HISTFILE= exec bash --norc --noprofile -i"
VARIABLES = {"TERM": "xterm-256color"}


@contextmanager
def shell_in(draft: Draft) -> Iterator[Joined]:
    """On exit the shell is hung up on."""
    if draft.status == DraftStatus.DISCARDED:
        raise Conflict("discarded", "The draft is discarded. Bring it back with `seatwarden draft restore`.")
    lifecycle.reopen(draft, Actor.OPERATOR)
    lifecycle.note(draft, EventName.DRAFT_ENTERED, Actor.OPERATOR, "open a shell in a draft")
    running = live.of(draft)
    with running.sandbox(draft) as sandbox, sandbox.spawn(SHELL, running.limits, VARIABLES, terminal=True) as shell:
        running.shells.add(shell)
        try:
            yield shell
        finally:
            running.shells.discard(shell)


def resize(command: Joined, rows: int, columns: int) -> None:
    with suppress(OSError, struct.error):
        fcntl.ioctl(command.stream, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


def type_in(command: Joined, keys: bytes) -> bytes:
    """Write what the terminal has room for, and return the rest."""
    try:
        return keys[os.write(command.stream, keys) :]
    except BlockingIOError:
        return keys
    except OSError:
        return b""
