"""The operator's shell in a draft: a bash on a terminal of the sandbox's own, confined like the agent's commands."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from agents.drafts import lifecycle, live
from agents.drafts.models import Draft, DraftStatus
from agents.drafts.terminal import STALL_SECONDS, Size, Terminal
from agents.errors import Conflict
from agents.states import Actor
from audit.events import EventName

# The start-up files in the draft's home are the agent's, so none is read.
SHELL = r"PS1='draft:\w\$ ' HISTFILE= exec bash --norc --noprofile -i"


@contextmanager
def shell_in(draft: Draft) -> Iterator[Terminal]:
    """On exit the shell is hung up on."""
    require_not_discarded(draft)
    lifecycle.reopen(draft, Actor.OPERATOR)
    lifecycle.note(draft, EventName.DRAFT_ENTERED, Actor.OPERATOR, "open a shell in a draft")
    running = live.of(draft)
    with running.sandbox(draft) as sandbox:
        shell = Terminal(sandbox, SHELL, running.limits, {}, Size())
        running.shells.add(shell.command)
        threading.Thread(target=_relay, args=(shell,), name="terminal", daemon=True).start()
        try:
            yield shell
        finally:
            running.shells.discard(shell.command)
            if shell.exit_code is None:
                # When the leader of its session has gone, the kernel hangs up on the rest.
                sandbox.processes.send(signal.SIGHUP, [shell.command.pid])


def require_not_discarded(draft: Draft) -> None:
    if draft.status == DraftStatus.DISCARDED:
        raise Conflict("discarded", "The draft is discarded. Bring it back with `seatwarden draft restore`.")


def _relay(shell: Terminal) -> None:
    try:
        shell.await_viewer(STALL_SECONDS)
        shell.relay()
    finally:
        shell.close()
