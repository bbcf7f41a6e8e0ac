"""Writes a launched run's transcript from its model calls.

Each request repeats the whole history, so only what follows the model's last reply is added, and only once however
often the request is retried. All of it is redacted first, and long texts are cut with a note.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.core import fast_queries
from agents.crews import conversations
from agents.crews.models import Conversation, Message, Role
from agents.model_calls.formats.base import Prompt, ToolCall, ToolResult
from vault.redactor import Redactor

MAX_CHARACTERS = 20_000
MAX_NAME_LENGTH = 200
MAX_MESSAGES = 50
MAX_OPEN_CALLS = 500
RUN_BY_PROVIDER = "The provider ran this itself."

# Programs mark what they add to the operator's words, such as the date or the project's instructions.
_ADDED = re.compile(r"\s*+(<([\w-]{1,64}+)[^<>]*+>.*</\2>\s*+\Z|# AGENTS\.md |This is the Gemini CLI\.)", re.DOTALL)


@dataclass(frozen=True)
class Turn:
    """What one call adds to a transcript, redacted."""

    messages: list[tuple[Role, str]] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    words: str = ""
    calls: Sequence[ToolCall] = ()
    ends_turn: bool = False
    # Why the call failed, if trying it again will not help.
    failure: str = ""


def shortened(text: str, redactor: Redactor, limit: int = MAX_CHARACTERS) -> str:
    if len(text) <= limit:
        return redactor.text(text)
    return f"{redactor.excerpt(text, 0, limit)}\n[{len(text) - limit:,} more characters are left out]"


class Transcript:
    """One run's transcript, with what this process remembers of it."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        # Whether the program gives its model tools. If so, a call without them is one that it makes on the side.
        self.uses_tools = False
        self._seen: set[int] = set()
        self._has_task = False
        # The calls that have no result yet, by the id of their message.
        self._open: dict[int, ToolCall] = {}

    def is_new(self, *parts: object) -> bool:
        """True only the first time for the same parts."""
        known = (key := hash(parts)) in self._seen
        self._seen.add(key)
        return not known

    def is_aside(self, prompt: Prompt) -> bool:
        return not prompt.offers_tools and (self.uses_tools or prompt.wants_json or prompt.max_output_tokens == 1)

    def news_in(self, prompt: Prompt, redactor: Redactor) -> Iterator[tuple[Role, str]]:
        if prompt.instructions and self.is_new(Role.INSTRUCTIONS):
            yield Role.INSTRUCTIONS, shortened(prompt.instructions, redactor)
        for text in prompt.said[-MAX_MESSAGES:]:
            if self.is_new(prompt.length, text):
                yield Role.PROGRAM if _ADDED.match(text) else Role.OPERATOR, shortened(text, redactor)

    def answers_in(self, prompt: Prompt, shorten: Callable[[str], str]) -> list[ToolResult]:
        """The results that some call still waits for."""
        waiting = {call.id for call in list(self._open.values())}
        return [
            ToolResult(result.id, shorten(result.text), result.failed, result.tool)
            for result in prompt.results[-MAX_OPEN_CALLS:]
            if result.id in waiting or (result.tool and "" in waiting)
        ]

    def add(self, turn: Turn, model: str) -> None:
        """Called inside a write."""
        for result in turn.results:
            self._answer(result)
        changes: dict[str, Any] = {"model": model} if model else {}
        for role, text in turn.messages:
            conversations.add(self._run_id, role, text)
            if role == Role.OPERATOR and not self._has_task:
                changes["task"], self._has_task = text, True
        if turn.words or turn.calls or turn.ends_turn:
            conversations.add(self._run_id, Role.MODEL, turn.words, {"ends_turn": turn.ends_turn})
        for call in turn.calls:
            result_text = RUN_BY_PROVIDER if call.by_provider else None
            message = conversations.add(
                self._run_id, Role.TOOL, result_text, call_id=call.id, tool=call.tool, args=call.args
            )
            if not call.by_provider:
                self._open[message.id] = ToolCall(call.id, call.tool, None)
        while len(self._open) > MAX_OPEN_CALLS:
            del self._open[next(iter(self._open))]
        if turn.failure:
            conversations.add(self._run_id, Role.NOTE, turn.failure, failed=True)
        conversations.change(Conversation(run_id=self._run_id), **changes)

    def _answer(self, result: ToolResult) -> None:
        by_id = (message for message, call in self._open.items() if call.id and call.id == result.id)
        by_name = (message for message, call in self._open.items() if not call.id and call.tool == result.tool)
        if message := next(by_id, None) or next(by_name, None):
            fast_queries.update(Message, {"id": message}, {"text": result.text, "failed": result.failed})
            del self._open[message]
