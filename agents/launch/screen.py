"""Turns a program's output into the text that its screen shows.

The work is done only when someone looks, so a program that nobody watches costs none.
"""

import codecs
import re
import threading
from contextlib import suppress

from agents.drafts.terminal import Size, Terminal

MAX_SIZE = Size(200, 500)
_ALTERNATE_SCREEN = re.compile(r"\x1b\[\?(?:1049|1047)[hl]")
# Colours, strings and private sequences change no text, and pyte misreads some of them.
_IGNORED = re.compile(
    r"\x1b\[(?:[<-?][0-?]*[ -/]*[@-~]|[0-?]*(?:[ -/]+[@-~]|m))|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?)?\Z")


class Screen:
    def __init__(self, terminal: Terminal) -> None:
        # With its tables of character widths, it would add to the memory of a console that launches nothing.
        import pyte

        self._terminal = terminal
        self._screen = pyte.Screen(1, 1)
        self._stream = pyte.Stream(self._screen)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._position = 0
        self._unfinished = ""
        self._lock = threading.Lock()

    def text(self) -> str:
        with self._lock:
            data, position = self._terminal.printed_since(self._position)
            if position - self._position > len(data):
                # Some output is no longer kept, so the program is asked for its whole screen.
                self._terminal.redraw()
                data, position = self._terminal.printed_since(self._position)
                self._screen.reset()
            self._position = position
            self._feed(data)
            rows = (
                [self._screen.buffer[y][x].data for x in range(self._screen.columns)] for y in range(self._screen.lines)
            )
            return "\n".join("".join(row).rstrip() for row in rows).rstrip()

    def _feed(self, data: bytes) -> None:
        size = self._terminal.size
        self._screen.resize(*map(min, size or Size(), MAX_SIZE))
        text = self._unfinished + self._decoder.decode(data)
        found = _UNFINISHED.search(text)
        self._unfinished = found[0] if found else ""
        text = _IGNORED.sub("", _ALTERNATE_SCREEN.sub("\x1b[2J\x1b[H", text.removesuffix(self._unfinished)))
        for line in (text if size else text.replace("\n", "\r\n")).splitlines(keepends=True):
            # Pyte raises these for a sequence with too many or strange numbers, and then starts afresh.
            with suppress(TypeError, ValueError, IndexError, KeyError, UnboundLocalError, AssertionError):
                self._stream.feed(line)
