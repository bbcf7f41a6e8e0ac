"""Redaction on a machine that has no vault. The runner shows the console a text, and is told where to mask it.

So the tools find a stored value before they cut, compare or edit a text, just as they do beside the vault, and the
runner learns only of values that are in its own files. The values of the runner's own credential files are found
on the runner.
"""

from collections.abc import Callable, Sequence

from agents.runner.messages import Answer, Question, Work
from vault.encoded_forms import MIN_LENGTH
from vault.redactor import Redactor, Span, merged


class RemoteRedactor(Redactor):
    def __init__(self, work: Work, ask: Callable[[Question], Answer]) -> None:
        super().__init__()
        self._ask, self._hold = ask, work.hold
        self.margin = max(self.margin, work.margin)

    def spans(self, text: str) -> list[Span]:
        return self.spans_of_each([text])[0] if len(text) >= MIN_LENGTH else []

    def spans_of_each(self, texts: Sequence[str]) -> list[list[Span]]:
        question = Question(texts=tuple(text.encode(errors="surrogatepass") for text in texts))
        answers = zip(texts, self._ask(question).spans, strict=True)
        return [merged([*told, *self._own_spans(text)]) for text, told in answers]

    def _own_spans(self, text: str) -> list[Span]:
        return super().spans(text) if self.knows_values else []

    def unfinished(self, text: str) -> int:
        """Any of the last characters could begin a value of several lines, so they all wait."""
        return min(super().unfinished(text), max(0, len(text) - self._hold))

    def _surely_clean(self, value: object) -> bool:
        """Only the console knows the stored values."""
        return False


def answer(question: Question, redactor: Redactor) -> Answer:
    """The console's side. Raises `ValueError` for bytes that are no text."""
    found = redactor.spans_of_each([text.decode(errors="surrogatepass") for text in question.texts])
    return Answer(spans=tuple(map(tuple, found)))
