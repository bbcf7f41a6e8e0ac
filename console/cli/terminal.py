"""Joins this terminal to one in a draft, over the console's WebSocket.

Programs in a draft are the agent's. Their colours and cursor movements pass, but the escape sequences that reach beyond
the screen, such as those that set the clipboard or the window's title, are removed.
"""

import codecs
import json
import os
import re
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from agents.errors import Problem
from console.local import api_client, loopback

READ_BYTES = 4096
MAX_SEQUENCE_LENGTH = 4096

# Control sequences but for media copy (i) and window operations (t), and the short ones for cursor, keypad and font.
_HARMLESS = r"\x1b\[[0-?]*[ -/]*[@-hj-su-~]|\x1b[78=>DEM]|\x1b[()][0AB]"
_REMOVED = r"\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[it]|[\x1b\x05\x80-\x9f]"
_SEQUENCE = re.compile(f"({_HARMLESS})|{_REMOVED}")
_UNFINISHED = re.compile(r"\x1b(?:[\]PX^_][^\x07\x1b]*\x1b?|\[[0-?]*[ -/]*|[()])?\Z")


class ScreenFilter:
    """Every escape character that passes begins a whole sequence that is known to be harmless."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def feed(self, data: bytes) -> bytes:
        text, self._held = self._held + self._decoder.decode(data), ""
        if (found := _UNFINISHED.search(text)) and len(found[0]) <= MAX_SEQUENCE_LENGTH:
            text, self._held = text[: found.start()], found[0]
        return _SEQUENCE.sub(r"\1", text).encode()


def attach(path: str) -> int:
    """Run until the program there ends, and return its exit code."""
    url = api_client.console_url()
    headers = {"Authorization": f"Bearer {api_client.operator_token()}"}
    try:
        address = f"ws{url.removeprefix('http')}{path}"
        with connect(address, additional_headers=headers, proxy=None) as socket, _raw_terminal(socket):
            threading.Thread(target=_send_keys, args=(socket,), daemon=True).start()
            last = _show_output(socket)
    except InvalidStatus:
        raise Problem("refused", f"{url} refused the terminal. Check the draft's id and SEATWARDEN_TOKEN.") from None
    except (OSError, WebSocketException):
        raise loopback.not_running(url) from None
    if "error" in last:
        raise Problem("no_terminal", last["error"])
    return int(last["exit_code"])


def _show_output(socket: ClientConnection) -> dict[str, str]:
    screen = ScreenFilter()
    while isinstance(message := socket.recv(), bytes):
        sys.stdout.buffer.write(screen.feed(message))
        sys.stdout.buffer.flush()
    last: dict[str, str] = json.loads(message)
    return last


def _send_keys(socket: ClientConnection) -> None:
    with suppress(OSError, WebSocketException):
        while keys := os.read(0, READ_BYTES):
            socket.send(keys)
        socket.send(b"\nexit\n")


@contextmanager
def _raw_terminal(socket: ClientConnection) -> Iterator[None]:
    if not os.isatty(0):
        yield
        return

    def send_size() -> None:
        with suppress(OSError, WebSocketException):
            columns, rows = os.get_terminal_size(0)
            socket.send(json.dumps({"rows": rows, "columns": columns}))

    before = termios.tcgetattr(0)
    # The handler may interrupt this thread while it holds the socket's lock.
    signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(target=send_size, daemon=True).start())
    send_size()
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
