"""Collects a command's output as text of bounded size, and streams it as progress.

The output is redacted before it is truncated, so truncation never exposes part of a secret.
"""

import codecs
import time
from collections import deque
from collections.abc import Callable

from vault.redactor import Redactor
from vault.stream import Stream

# The end of a long output is where the error is, so more of it is kept.
HEAD = 20_000
TAIL = 40_000
PROGRESS_SECONDS = 0.1
PROGRESS_TAIL = 8_000


class Excerpt:
    """The beginning and the end of a text that arrives in pieces."""

    def __init__(self, head: int, tail: int) -> None:
        self._head_size, self._tail_size = head, tail
        self._head = ""
        self._tail: deque[str] = deque()
        self._held = self._size = 0

    @property
    def left_out(self) -> int:
        return max(0, self._size - self._head_size - self._tail_size)

    def add(self, text: str) -> None:
        self._size += len(text)
        room = self._head_size - len(self._head)
        self._head += text[:room]
        if rest := text[room:]:
            self._tail.append(rest)
            self._held += len(rest)
            while self._held - len(self._tail[0]) >= self._tail_size:
                self._held -= len(self._tail.popleft())

    def text(self) -> str:
        gap = f"\n[{self.left_out:,} characters left out]\n" if self.left_out else ""
        return self._head + gap + "".join(self._tail)[-self._tail_size :]


class Output:
    def __init__(self, redactor: Redactor, progress: Callable[[str], None]) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._stream = Stream(redactor)
        self._progress = progress
        self._due = 0.0
        self._unsent = Excerpt(0, PROGRESS_TAIL)
        self._whole = Excerpt(HEAD, TAIL)

    def feed(self, data: bytes) -> None:
        """Call it with no bytes too, now and then, so that what is held back gets sent."""
        if data:
            # PostgreSQL cannot store a NUL in text.
            self._add(self._stream.feed(self._decoder.decode(data).replace("\0", "\N{REPLACEMENT CHARACTER}")))
        if time.monotonic() >= self._due:
            self._send()

    def close(self) -> Excerpt:
        self._add(self._stream.feed(self._decoder.decode(b"", final=True)) + self._stream.close())
        self._send()
        return self._whole

    def _add(self, text: str) -> None:
        self._whole.add(text)
        self._unsent.add(text)

    def _send(self) -> None:
        if text := self._unsent.text():
            self._progress(text)
            self._unsent = Excerpt(0, PROGRESS_TAIL)
            self._due = time.monotonic() + PROGRESS_SECONDS
