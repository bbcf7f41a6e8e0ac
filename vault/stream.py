"""Redacts text that arrives in chunks. A line is released once it is complete and no secret can extend past it."""

from vault.redactor import Redactor, masked

# Kept of the lines that have gone out, so that the rest of a value that is broken over lines is still recognised.
CONTEXT = 256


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
            cut = _last_line_end(lines, self._redactor.unfinished(lines))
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


def _last_line_end(text: str, before: int) -> int:
    return max(text.rfind("\n", 0, before), text.rfind("\r", 0, before)) + 1
