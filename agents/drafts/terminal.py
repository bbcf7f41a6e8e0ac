"""A program in a draft that the operator can watch and type to, on a terminal of the sandbox's own or on pipes.

No descriptor of the operator's enters the sandbox. The program runs on while nobody watches, and what is held for it
and for each viewer is bounded.
"""

import fcntl
import os
import select
import struct
import termios
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from agents.confine.sandbox.lasting import LastingSandbox
from agents.confine.sandbox.process import READ_BYTES
from agents.confine.sandbox.watchdog import Limits
from agents.drafts.scrollback import Scrollback

OUTPUT, ERRORS = b"\1", b"\2"
MAX_UNSHOWN_BYTES = 1 << 20
# As much as a pipe can be made to hold.
MAX_LAST_BYTES = 1 << 20
# A viewer of a terminal that falls behind for so long misses output, so that a hung connection stalls no agent.
STALL_SECONDS = 5
REDRAW_SECONDS = 0.1
# With nobody to set the pace, this keeps a program that prints without end from taking up the console's time.
SECONDS_PER_UNWATCHED_BYTE = 1e-7
# The sandbox's own values suit a command that nobody watches.
FOR_A_PERSON = "unset NO_COLOR PAGER EDITOR GIT_EDITOR"
VARIABLES = {"TERM": "xterm-256color"}


class Size(NamedTuple):
    rows: int = 40
    columns: int = 120


class Viewer:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        # Each begins with OUTPUT or ERRORS.
        self.parts: deque[bytes] = deque()
        self.unshown = 0
        self.stalled = False

    def give(self, part: bytes) -> None:
        self.parts.append(part)
        self.unshown += len(part)
        self.wake()


class Terminal:
    def __init__(
        self, sandbox: LastingSandbox, line: str, limits: Limits, variables: Mapping[str, str], size: Size | None
    ) -> None:
        """Start a bash line. With no size it gets pipes. Then call `relay` and `close`, in a thread."""
        self.size = size
        self.scrollback = Scrollback()
        self.exit_code: int | None = None
        self._viewers: list[Viewer] = []
        self._changed, self._viewed = threading.Condition(), threading.Event()
        with ExitStack() as held, ExitStack() as lent:
            if size:
                line = f"{FOR_A_PERSON}; stty iutf8 rows {size.rows} cols {size.columns}; {line}"
                self.command = held.enter_context(
                    sandbox.spawn(line, limits, {**variables, **VARIABLES}, terminal=True)
                )
                self._sources = {self.command.stream: OUTPUT}
                self._keyboard = held.enter_context(open(os.dup(self.command.stream), "wb", buffering=0))
            else:
                (errors, their_errors), (their_input, keyboard) = os.pipe(), os.pipe()
                for stack, end in ((held, errors), (lent, their_errors), (lent, their_input)):
                    stack.callback(os.close, end)
                self._keyboard = held.enter_context(open(keyboard, "wb", buffering=0))
                started = sandbox.spawn(line, limits, variables, errors_and_input=(their_errors, their_input))
                self.command = held.enter_context(started)
                self._sources = {self.command.stream: OUTPUT, errors: ERRORS}
            for descriptor in (*self._sources, self._keyboard.fileno()):
                os.set_blocking(descriptor, False)
            self._held = held.pop_all()

    @property
    def is_watched(self) -> bool:
        return bool(self._viewers)

    def await_viewer(self, seconds: float) -> bool:
        """Whether one has come, even if it has gone again."""
        return self._viewed.wait(seconds)

    def relay(self) -> int:
        """Pass its output on until it ends, and return its exit code."""
        poller = select.poll()
        for source in (*self._sources, self.command.fileno()):
            poller.register(source, select.POLLIN)
        while self.command.poll() is None:
            for source, _ in poller.poll():
                if source in self._sources and self._pass_on(source) is None:
                    poller.unregister(source)
        for source in self._sources:
            room = MAX_LAST_BYTES
            while room > 0 and (count := self._pass_on(source)):
                room -= count
        return self.command.wait()

    def close(self) -> None:
        """Hang up, and tell the viewers that it has ended."""
        with self._changed:
            self.exit_code = self.command.wait()
            self._held.close()
            for viewer in self._viewers:
                viewer.wake()

    @contextmanager
    def watched(self, wake: Callable[[], None]) -> Iterator[Viewer]:
        """`wake` is called from another thread when the viewer has parts, and at the end."""
        viewer = Viewer(wake)
        with self._changed:
            if self.scrollback.total:
                viewer.give(OUTPUT + self.scrollback.replay())
            self._viewers.append(viewer)
        self._viewed.set()
        try:
            yield viewer
        finally:
            with self._changed:
                self._viewers.remove(viewer)
                self._changed.notify_all()

    def note_shown(self, viewer: Viewer, count: int) -> None:
        with self._changed:
            viewer.unshown -= count
            viewer.stalled = viewer.stalled and viewer.unshown > 0
            self._changed.notify_all()

    def printed_since(self, position: int) -> tuple[bytes, int]:
        """With the position that continues."""
        with self._changed:
            return self.scrollback.since(position), self.scrollback.total

    def type(self, keys: bytes) -> bytes:
        """Write what there is room for, and return the rest."""
        with self._changed, suppress(OSError, ValueError):
            return keys[self._keyboard.write(keys) or 0 :]
        return b""

    def end_input(self) -> None:
        """A terminal's input has no end."""
        with self._changed:
            if not self.size:
                self._keyboard.close()

    def resize(self, size: Size) -> None:
        with self._changed, suppress(OSError, ValueError, struct.error):
            fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", *size, 0, 0))
            self.size = size

    def redraw(self) -> None:
        """Programs draw their whole screen again only when its size has changed."""
        if size := self.size:
            self.resize(narrower := Size(size.rows, max(1, size.columns - 1)))
            time.sleep(REDRAW_SECONDS)
            with self._changed:
                if self.size == narrower:
                    self.resize(size)

    def _pass_on(self, source: int) -> int | None:
        """The number of bytes, or None once nothing can write there any longer."""
        try:
            data = os.read(source, READ_BYTES)
        except BlockingIOError:
            return 0
        except OSError:  # that is how a terminal ends
            return None
        if not data:
            return None
        with self._changed:
            self._changed.wait_for(self._all_have_room, STALL_SECONDS if self.size else None)
            answers = self.scrollback.add(data, (self.size or Size()).rows)
            for viewer in self._viewers:
                viewer.stalled = viewer.stalled or viewer.unshown > MAX_UNSHOWN_BYTES
            listening = [viewer for viewer in self._viewers if not viewer.stalled]
            for viewer in listening:
                viewer.give(self._sources[source] + data)
        if not listening:
            if answers and self.size:
                self.type(answers)
            time.sleep(len(data) * SECONDS_PER_UNWATCHED_BYTE)
        return len(data)

    def _all_have_room(self) -> bool:
        return all(viewer.stalled or viewer.unshown <= MAX_UNSHOWN_BYTES for viewer in self._viewers)
