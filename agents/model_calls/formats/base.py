"""What a model call holds, in one shape for every wire format, and the interface of a format's reader.

Both sides of a call are untrusted. A reader may raise any of `MISREAD` on JSON of the wrong shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from agents.crews.limits import MAX_LIMIT
from agents.crews.usage import Usage

MISREAD = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


@dataclass(frozen=True)
class ToolCall:
    # Empty if the format gives none.
    id: str
    tool: str
    args: Any
    # The provider ran it, so no request will bring its result.
    by_provider: bool = False


@dataclass(frozen=True)
class ToolResult:
    id: str
    text: str
    failed: bool = False
    # Given by a format whose calls may have no id.
    tool: str = ""


@dataclass
class Prompt:
    """A request, with only those messages that came after the model's last reply."""

    model: str = ""
    instructions: str = ""
    said: list[str] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    # The number of messages in the whole history.
    length: int = 0
    offers_tools: bool = False
    # It asks for JSON of a given shape, as a program does for a title or a choice of its own.
    wants_json: bool = False
    max_output_tokens: int = 0


class Reply(ABC):
    """A reply as far as it has arrived."""

    def __init__(self) -> None:
        self.model = ""
        # The pieces of its text, in order.
        self.words: list[str] = []
        self.usage: Usage | None = None
        # In US dollars, if the provider says.
        self.cost: float | None = None
        self.error = ""
        # The provider stopped before the model had ended its turn.
        self.cut_short = False
        # Whether anything of this format was seen, and whether its last event was.
        self.understood = False
        self.finished = False

    @abstractmethod
    def read_event(self, event: Any) -> None:
        """Take in one event of a stream."""

    @abstractmethod
    def read_whole(self, body: Any) -> None:
        """Take in a reply that was not streamed."""

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    def say(self, text: object) -> None:
        if isinstance(text, str) and text:
            self.words.append(text)

    def read_error(self, body: Any) -> None:
        if isinstance(body, dict) and (error := body.get("error")):
            self.error = as_text(error.get("message") or error if isinstance(error, dict) else error)


@dataclass(frozen=True)
class Format:
    name: str
    read_prompt: Callable[[Any], Prompt]
    new_reply: Callable[[], Reply]


def as_text(value: object) -> str:
    """Any JSON value as text that can be stored. A lone surrogate cannot."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    return "" if value is None else orjson.dumps(value).decode()


def texts_of(content: Any) -> list[str]:
    """The texts in content that is a string or a list of blocks."""
    if not isinstance(content, list):
        return [as_text(content)] if content else []
    return [as_text(block["text"]) for block in content if isinstance(block, dict) and block.get("text")]


def text_of(content: Any) -> str:
    return "\n".join(texts_of(content))


def count(holder: Any, *path: str) -> int:
    """A number of tokens, or 0 if there is no sensible one at that path."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, int) and 0 <= holder <= MAX_LIMIT else 0


def arguments(given: object) -> Any:
    """A tool's arguments, which arrive as JSON text. Text that is not JSON stays text."""
    try:
        return orjson.loads(given or "{}") if isinstance(given, str) else given
    except orjson.JSONDecodeError:
        return given


def newest(history: Sequence[Any], is_models: Callable[[Any], bool]) -> Sequence[Any]:
    """The part of a history that follows the model's last message."""
    start = len(history)
    while start and not is_models(history[start - 1]):
        start -= 1
    return history[start:]
