"""Removes from a draft's output the escape sequences that reach beyond the screen.

Programs in a draft are the agent's. Their colours and cursor movements pass, but they cannot set the operator's
clipboard or window title.
"""

import codecs
import re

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


# Terminals pass over control characters inside a sequence. The numbers are xterm's, kitty's and iTerm's for copying.
_SKIPPED = rb"[\x00-\x1a\x1c-\x1f\x7f]*+"
_NUMBER = b"|".join(_SKIPPED.join(bytes([digit]) for digit in number) for number in (b"52;", b"5522;", b"1337;"))
_INTRODUCER = rb"(?:\x1b" + _SKIPPED + rb"\]|\xc2\x9d)"
_COPYING = re.compile(_INTRODUCER + rb"(?=[0\x00-\x1a\x1c-\x1f\x7f]*+(?:" + _NUMBER + rb"))")
_MAY_BECOME_COPYING = re.compile(
    rb"(?:" + _INTRODUCER + rb"[\d\x00-\x1a\x1c-\x1f\x7f]*+|\x1b" + _SKIPPED + rb"|\xc2)\Z"
)
MAX_HELD_BYTES = 1 << 20


class ClipboardFilter:
    """For a pipe that may lead to a terminal. All passes byte for byte but the start of a sequence that would copy."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """With no data, it gives up what it has held back."""
        text, self._held = _COPYING.sub(b"\x18?", self._held + data), b""
        if data and (found := _MAY_BECOME_COPYING.search(text)):
            if len(found[0]) > MAX_HELD_BYTES:
                return text + b"\x18?"
            text, self._held = text[: found.start()], found[0]
        return text
