"""Single keys from a terminal. Only a key that is pressed after its prompt is shown can answer that prompt."""

import os
import select
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def single_keys() -> Iterator[None]:
    """Keys arrive unechoed and without Enter. Leaving drops what is unread, so the shell does not get it."""
    usual = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)


def wait_for_quiet(seconds: float) -> None:
    """Drop keys until none has come for this long, so that one held down counts once."""
    while select.select([sys.stdin], [], [], seconds)[0]:
        read_key()


def read_key() -> str:
    """Empty if several bytes came together: a paste or an arrow is no answer, whatever letters it holds."""
    data = os.read(sys.stdin.fileno(), 4096)
    if data in (b"", b"\x04"):
        raise EOFError
    return chr(data[0]) if len(data) == 1 else ""
