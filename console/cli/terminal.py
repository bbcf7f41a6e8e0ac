"""Joins this process's standard streams to a program in a draft, over the console's WebSocket.

Output that reaches a terminal is filtered, and the terminal is left as it was found. Files get every byte.
"""

import json
import os
import re
import select
import signal
import stat
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from agents.errors import Problem
from console.cli.output import hint
from console.cli.screen_filter import ClipboardFilter, ScreenFilter
from console.local import api_client, loopback
from console.local.websocket import NotAccepted, WebSocket

READ_BYTES = 1 << 16
MAX_UNTYPED_BYTES = 1 << 20
BYTES_BETWEEN_COUNTS = 1 << 16
GREETING = "Ctrl-\\ detaches. If a card waits, the bell rings: see `seatwarden open` or `seatwarden approvals watch`."
_KEEP_TITLE, _RESTORE_TITLE = b"\x1b[22;2t", b"\x1b]2;\x1b\\\x1b[23;2t"
# As a terminal sends it plainly, and once a program has asked for kitty's or xterm's fuller reports of keys.
_DETACH = re.compile(rb"\x1c|\x1b\[92(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;92~")
# Leaves the alternate screen, and ends margins, colours, pasting, and reports of the mouse, focus and keys.
_RESTORE = (
    b"\x1b[?2026l\x1b[<99u\x1b[?1047l\x1b[<99u\x1b[>4m\x1b7\x1b[r\x1b8\x1b[m\x1b(B\x0f\x1b>\x1b[4l\x1b[?7;25h"
    b"\x1b[?1;5;9;1000;1002;1003;1004;1006;1015;1016;2004;2031;2048l"
)


class Attachment:
    def __init__(self, socket: WebSocket, has_terminal: bool, detaches: bool) -> None:
        self.detached = False
        self._socket, self._has_terminal, self._detaches = socket, has_terminal, detaches
        self._untyped = self._cards = 0
        self._typed = threading.Condition()

    def tell(self, **message: object) -> None:
        with suppress(OSError):
            self._socket.send(json.dumps(message))

    def show_output(self) -> dict[str, str]:
        """Returns the console's last message."""
        filters, uncounted = {stream: _filter_for(stream) for stream in (1, 2)}, 0
        while True:
            if isinstance(message := self._socket.receive(), bytes):
                self._write(message[0], filters[message[0]](message[1:]))
                if (uncounted := uncounted + len(message)) >= BYTES_BETWEEN_COUNTS:
                    self.tell(shown=uncounted)
                    uncounted = 0
            elif "typed" in (said := json.loads(message)):
                with self._typed:
                    self._untyped -= said["typed"]
                    self._typed.notify()
            elif "cards" in said:
                self.show_cards(said["cards"])
            else:
                for stream, filtered in filters.items():
                    self._write(stream, filtered(b""))
                return dict(said)

    def show_cards(self, count: int) -> None:
        """The screen is the program's, so the bell and the window's title tell that it waits for the operator."""
        before, self._cards = self._cards, count
        waiting = f"{count} cards wait" if count > 1 else "A card waits"
        if not (self._has_terminal and os.isatty(1)):
            if count > before:
                hint(f"{waiting} for you. See `seatwarden approvals list`.")
        elif count:
            title = f"\x1b]2;{waiting} in Seatwarden\x1b\\".encode()
            self._write(1, (b"" if before else _KEEP_TITLE) + title + (b"\a" if count > before else b""))
        elif before:
            with suppress(OSError):
                self._write(1, _RESTORE_TITLE)

    @contextmanager
    def sending_keys(self) -> Iterator[None]:
        """Reading ends with the block, so that the answer to a later prompt is not taken."""
        stop, stopping = os.pipe()
        threading.Thread(target=self._send_keys, args=(stop,), daemon=True).start()
        try:
            yield
        finally:
            os.close(stopping)

    def _send_keys(self, stop: int) -> None:
        with suppress(OSError):
            while stop not in select.select([0, stop], [], [])[0]:
                if not (keys := os.read(0, READ_BYTES)):
                    break
                if self._detaches and os.isatty(0) and (found := _DETACH.search(keys)):
                    self._socket.send(keys[: found.start()])
                    self.detached = True
                    return self._socket.close()
                with self._typed:
                    self._typed.wait_for(lambda: self._untyped < MAX_UNTYPED_BYTES)
                    self._untyped += len(keys)
                self._socket.send(keys)
            else:
                return None
            if not self._detaches and self._has_terminal:
                self._socket.send(b"\nexit\n")
        return self.tell(end_input=True)

    def _write(self, stream: int, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(stream, data) :]
            except BlockingIOError:
                select.select([], [stream], [])
            except BrokenPipeError:
                return self.tell(signal="SIGPIPE")
        return None


def attach(path: str, *, has_terminal: bool = True, detaches: bool = False) -> int | None:
    """Run until the program there ends, and return its exit code. None means that the operator detached.

    `has_terminal` says whether the program has one. If not, it is sent this process's signals.
    """
    url = api_client.console_url()
    token = api_client.operator_token()
    try:
        socket = WebSocket(url, path, token)
    except NotAccepted:
        raise Problem("refused", f"{url} refused the terminal. Check the id and SEATWARDEN_TOKEN.") from None
    except OSError:
        raise loopback.not_running(url) from None
    joined = Attachment(socket, has_terminal, detaches and has_terminal)
    try:
        with socket, (_raw_terminal if has_terminal else _forwarded_signals)(joined), joined.sending_keys():
            if detaches and has_terminal and os.isatty(0):
                # Until now that key would have quit this process.
                hint(GREETING)
                os.write(2, b"\r")
            last = joined.show_output()
    except ConnectionResetError:
        if joined.detached:
            return None
        raise loopback.not_running(url) from None
    finally:
        joined.show_cards(0)
    if "error" in last:
        raise Problem("no_terminal", last["error"])
    return int(last["exit_code"])


def _filter_for(stream: int) -> Callable[[bytes], bytes]:
    if os.isatty(stream):
        return ScreenFilter().feed
    with suppress(OSError):
        # What `| tee` reads ends up on the terminal too.
        if not stat.S_ISREG(os.fstat(stream).st_mode):
            os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
            return ClipboardFilter().feed
    return bytes


@contextmanager
def _on_signal(number: signal.Signals, handle: Callable[[], None]) -> Iterator[None]:
    # In a thread, since the signal may interrupt this one while it holds the socket's lock.
    before = signal.signal(number, lambda *_: threading.Thread(target=handle, daemon=True).start())
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def _forwarded_signals(joined: Attachment) -> Iterator[None]:
    with (
        _on_signal(signal.SIGINT, lambda: joined.tell(signal="SIGINT")),
        _on_signal(signal.SIGTERM, lambda: joined.tell(signal="SIGTERM")),
    ):
        yield


@contextmanager
def _raw_terminal(joined: Attachment) -> Iterator[None]:
    def send_size() -> None:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(0)
            joined.tell(rows=rows, columns=columns)

    with ExitStack() as restoring:
        if os.isatty(0):
            restoring.enter_context(_on_signal(signal.SIGWINCH, send_size))
            restoring.callback(_restore, termios.tcgetattr(0))
            send_size()
            tty.setraw(0, termios.TCSADRAIN)
        yield


def _restore(attributes: list[Any]) -> None:
    """Unread input is dropped: the program may have had the terminal type it, for the shell or prompt that follows."""
    with suppress(OSError, termios.error):
        if os.isatty(1):
            os.write(1, _RESTORE)
        termios.tcsetattr(0, termios.TCSAFLUSH, attributes)
