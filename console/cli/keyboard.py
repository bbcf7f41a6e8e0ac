"""Single keys from a terminal. Only a key that is pressed after its prompt is shown can answer that prompt.

Text is never taken for keys, whether it is pasted or typed.
"""

import os
import select
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

import click

# How long no other key may follow one that answers, and the pause that ends a stretch of typing.
ALONE_SECONDS = 0.4
PAUSE_SECONDS = 1.2
NOTE_KEY = "n"
NOT_A_NOTE = "\r\x1b[KNo card took that note, so what you type is ignored. Press Enter to go on."
TYPING = "\r\x1b[KThat looked like typing, so it is ignored."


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
    if _has_key(seconds):
        drop_typing(read_key())


def stands_alone() -> bool:
    """Whether the key just read has no other close behind it. If it has, they are all dropped."""
    if not _has_key(ALONE_SECONDS):
        return True
    drop_typing("")
    return False


def drop_typing(first: str) -> None:
    """Drop the rest of the text that began with this key. A note lasts until its Enter, however slowly it is typed."""
    if first == NOTE_KEY:
        click.echo(NOT_A_NOTE, nl=False)
        while not {*b"\r\n\x1b"}.intersection(_read()):
            pass
    else:
        click.echo(TYPING, nl=False)
    while _has_key(PAUSE_SECONDS):
        _read()


def read_key() -> str:
    """Empty if several bytes came together: a paste or an arrow is no answer, whatever letters it holds."""
    data = _read()
    return chr(data[0]) if len(data) == 1 else ""


def _has_key(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _read() -> bytes:
    data = os.read(sys.stdin.fileno(), 4096)
    if data in (b"", b"\x04"):
        raise EOFError
    return data
