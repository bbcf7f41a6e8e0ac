"""A command that `shell.start` left running, with the end of its output.

The output is redacted when it is read, together with the text before the part that is asked for, so that no cut
exposes a piece of a secret.
"""

import codecs
import threading
import time
from abc import ABC, abstractmethod

from agents import ids
from agents.confine.sandbox.joined import SECONDS_BETWEEN_READS, Joined
from agents.tools.base import Json
from agents.tools.files.text import masked_by_line
from agents.tools.shell.output import TAIL
from vault.redactor import Redactor, Span

MAX_KEPT_CHARACTERS = 200_000
# How long a program is given to end by itself when it is told to.
GRACE_SECONDS = 3


class Printing(ABC):
    """What every started command has, whichever sandbox it runs in."""

    def __init__(self) -> None:
        self.id = ids.new()
        self.exit_code: int | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # How many characters have been dropped, and those that follow them.
        self._kept = (0, "")
        self._ended = threading.Event()

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    def wait(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    @abstractmethod
    def stop(self) -> None:
        """End all of its processes, and wait a moment for that."""

    def report(self, offset: int, redactor: Redactor) -> Json:
        running = self.running
        dropped, text = self._kept
        start = max(offset - dropped, len(text) - TAIL, redactor.margin if dropped else 0)
        spans = (span for span in redactor.spans(text) if span.end > start)
        shifted = (Span(max(span.start - start, 0), span.end - start, span.mask) for span in spans)
        return {
            "output": masked_by_line(text[start:], shifted),
            "running": running,
            "exit_code": None if running else self.exit_code,
            "truncated": dropped + start > offset,
            "next": dropped + len(text),
        }

    def _add(self, chunk: bytes) -> None:
        if chunk:
            dropped, text = self._kept
            # PostgreSQL cannot store a NUL in text.
            text += self._decoder.decode(chunk).replace("\0", "\N{REPLACEMENT CHARACTER}")
            surplus = max(0, len(text) - MAX_KEPT_CHARACTERS)
            self._kept = dropped + surplus, text[surplus:]
            time.sleep(SECONDS_BETWEEN_READS)

    def _end(self, exit_code: int | None) -> None:
        self.exit_code = exit_code
        self._ended.set()


class Background(Printing):
    """One in a draft's sandbox."""

    def __init__(self, line: str, command: Joined) -> None:
        super().__init__()
        self.line = line
        self._command = command
        threading.Thread(target=self._collect, name="draft", daemon=True).start()

    def stop(self) -> None:
        self._command.terminate()
        self.wait(GRACE_SECONDS)
        self._command.kill()
        self.wait(GRACE_SECONDS)

    def _collect(self) -> None:
        with self._command:
            try:
                for chunk in self._command.output():
                    self._add(chunk)
            finally:
                self._end(self._command.exit_code)
            # It may have left a server behind.
            while chunk := self._command.read():
                self._add(chunk)
