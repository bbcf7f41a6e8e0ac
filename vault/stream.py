"""Redacts text that arrives in chunks. A line or word is released once no secret can extend past it."""

import re

from vault import dumps
from vault.redactor import Redactor, masked

# Kept of the lines that have gone out, so that the rest of a value that is broken over lines is still recognised.
CONTEXT = 256
# No key or credential has a space or a letter outside ASCII in it, and some scripts put no spaces between words.
_WHOLE_WORDS = re.compile(r"(?s:.*)[^!-~]")


class Stream:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._text = ""
        # The text up to here has been passed on, and is kept as context for what follows.
        self._sent = 0

    def feed(self, text: str) -> str:
        self._text += text
        margin = self._redactor.margin
        cut = 0
        if "\n" in text or "\r" in text:
            lines = self._text[: _last_line_end(self._text, len(self._text))]
            cut = _last_line_end(lines, min(self._redactor.unfinished(lines), dumps.unfinished(lines)))
        if len(self._text) - max(cut, self._sent) > 2 * margin:
            cut = len(self._text) - margin
        return self._release(cut) if cut > self._sent else ""

    def close(self) -> str:
        return self._release(len(self._text))

    def _release(self, cut: int) -> str:
        spans = self._redactor.spans(self._text)
        # The mask of a finding that began before this piece has gone out already.
        start = max([self._sent, *(span.end for span in spans if span.start < self._sent)])
        released = masked(self._text, spans, start, cut)
        is_clean = self._text[cut - 1 : cut] in "\r\n" and not any(span.start < cut < span.end for span in spans)
        self._sent = min(cut, CONTEXT if is_clean else self._redactor.margin)
        self._text = self._text[cut - self._sent :]
        return released


class WordStream(Stream):
    """For prose, in which a line may be a whole paragraph."""

    def feed(self, text: str) -> str:
        lines = super().feed(text)
        complete = self._text[: _last_line_end(self._text, len(self._text))]
        # An escape sequence may stand in the middle of a secret, and hold a space.
        if "\x1b" in self._text or self._redactor.unfinished(complete) < len(complete):
            return lines
        words = _WHOLE_WORDS.match(self._text, self._sent, self._redactor.unfinished_words(self._text))
        return lines + self._release(words.end()) if words else lines


def _last_line_end(text: str, before: int) -> int:
    return max(text.rfind("\n", 0, before), text.rfind("\r", 0, before)) + 1
