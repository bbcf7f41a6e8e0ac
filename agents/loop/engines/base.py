"""The types that all engines share: the prompt, the reply, token usage and errors.

An engine is the adapter that calls one kind of model provider. It returns the model's tool calls and never runs them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agents.crews.models import Role
from agents.crews.usage import PICTURE_TOKENS, Usage, tokens_in
from agents.errors import Failed
from agents.tools.base import Json

REPLY_SECONDS = 900


@dataclass(frozen=True)
class Picture:
    media_type: str
    data: bytes


@dataclass(frozen=True, eq=False)
class Entry:
    """A message of the history, redacted."""

    id: int
    role: Role
    text: str
    native: Any = None
    call_id: str = ""
    tool: str = ""
    args: Any = None
    action_id: str = ""
    failed: bool = False
    pictured: bool = False
    # Only the latest results are sent with theirs.
    pictures: tuple[Picture, ...] = ()

    @cached_property
    def tokens(self) -> int:
        return tokens_in((self.text, self.tool, self.call_id, self.args)) + PICTURE_TOKENS * len(self.pictures)


@dataclass(frozen=True)
class Prompt:
    instructions: str
    entries: tuple[Entry, ...]
    # As `tool_schemas.portable` gives them.
    tools: tuple[Json, ...]
    most_output_tokens: int


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    # JSON, if the model wrote it well.
    args: str
    # The result of a call that needs no gate.
    answer: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...]
    # None if the provider did not say.
    usage: Usage | None
    native: Any = None
    cut_short: bool = False
    # In US dollars, if the provider said what it charged.
    cost: float | None = None


class NoReply(Failed):
    """`free` is for a request that the provider turned away or never got, and so cannot have charged for."""

    def __init__(self, code: str, message: str, free: bool = False) -> None:
        super().__init__(code, message)
        self.free = free


class TransientFailure(NoReply):
    """A failure that waiting may cure."""

    retry_after: float | None = None


class TooLong(NoReply):
    """The prompt does not fit the model."""


class NoPictures(NoReply):
    """The prompt was turned away, and its pictures may be why."""


def interrupted() -> NoReply:
    return TransientFailure("interrupted", "The turn was interrupted.")
