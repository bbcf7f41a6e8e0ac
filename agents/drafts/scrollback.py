"""The recent output of a program in a draft, and the terminal modes that it has switched on.

Its size is bounded, however much the program prints.
"""

import re

MAX_BYTES = 256 << 10
MAX_SEQUENCE_BYTES = 32
BRACKETED_PASTE = b"2004"
# Cursor keys, the cursor, the mouse, focus, the alternate screen and pasting.
_KEPT_MODES = (b"1", b"25", b"1000", b"1002", b"1003", b"1004", b"1006", b"1049", BRACKETED_PASTE)
_MODE = re.compile(rb"\x1b\[\?([\d;]+)([hl])")
_UNFINISHED = re.compile(rb"\x1b(\[[0-?]*\$?)?\Z")
# What makes a terminal type an answer. Programs wait for the answers to the ones below.
_QUESTION = re.compile(rb"\x1b\[(?:[0-?]*[cn]|\?u|>0?q|[0-?]*\$p)")
_ANSWERS = {b"\x1b[5n": b"\x1b[0n", b"\x1b[c": b"\x1b[?62;22c", b"\x1b[0c": b"\x1b[?62;22c"}


class Scrollback:
    def __init__(self) -> None:
        # The bytes that were ever added.
        self.total = 0
        self._recent = bytearray()
        self._modes: dict[bytes, bytes] = {}
        self._unfinished = b""

    def add(self, data: bytes, rows: int) -> bytes:
        """Returns what a plain terminal with so many rows would answer to the questions in it."""
        self.total += len(data)
        self._recent += data
        del self._recent[:-MAX_BYTES]
        text = self._unfinished + data
        found = _UNFINISHED.search(text[-MAX_SEQUENCE_BYTES:])
        self._unfinished = found[0] if found else b""
        for numbers, state in _MODE.findall(text):
            self._modes |= {number: state for number in numbers.split(b";") if number in _KEPT_MODES}
        # A prompt that is told of room below the cursor takes it all, and scrolls what was printed off the screen.
        answers = _ANSWERS | {b"\x1b[6n": b"\x1b[%d;1R" % rows}
        return b"".join(answers.get(question, b"") for question in _QUESTION.findall(text))

    def is_on(self, mode: bytes) -> bool:
        return self._modes.get(mode) == b"h"

    def since(self, position: int) -> bytes:
        """What was added after `total` was this, as far as it is kept."""
        return bytes(self._recent[max(0, len(self._recent) - (self.total - position)) :])

    def replay(self) -> bytes:
        """For a terminal that joins late. Old questions are left out, since it would type their answers."""
        if self.total == len(self._recent):
            return _QUESTION.sub(b"", self._recent)
        modes = b"".join(b"\x1b[?%s%s" % each for each in self._modes.items())
        return modes + _QUESTION.sub(b"", self._recent)
