"""The interface, errors and message decoding that the stdio and HTTP transports share.

A transport raises `Failed` only if the upstream cannot have acted, and `Uncertain` otherwise. No error message quotes
the upstream, because an error reaches the agent without tainting its run.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import orjson

from agents.confine.egress.deadline import Deadline
from agents.errors import Failed, Uncertain
from agents.tools.base import Json

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_TIMEOUT_SECONDS = 3600
UNSURE = "The call may have had its effect. Check before you repeat it."
_SURROGATE = re.compile("[\ud800-\udfff]")

Headers = Mapping[str, str]
# Takes each request and notification of the upstream's.
MessageHandler = Callable[[Json], None]


class Unavailable(Failed):
    """The upstream cannot be used just now. `detail` may quote it, and is for the operator alone."""

    def __init__(self, code: str, message: str, detail: str = "") -> None:
        super().__init__(code, message)
        self.detail = detail


class NotAccepted(Unavailable):
    """The upstream did not take the message, as after a restart. It is safe to send again in a new session."""


class Unauthorized(Unavailable):
    """The upstream wants credentials, or other ones. `detail` is its challenge."""


class Transport(Protocol):
    # Whether a message that the upstream does not know is sure of an answer.
    always_answers: bool

    def request(self, message: Json, headers: Headers, deadline: Deadline) -> Json:
        """Send a request once, and return the message that answers it."""

    def send(self, message: Json, headers: Headers, deadline: Deadline) -> None:
        """Send a message that gets no answer."""

    def listen(self, subscription: Json | None, headers: Headers) -> None:
        """Hear the upstream between requests too, unless that is so already."""

    def interrupted(self) -> bool:
        """Whether contact was lost since this was last asked, so that the upstream may have restarted."""

    def close(self, headers: Headers) -> None: ...


def decode(data: bytes) -> Json | None:
    try:
        message = orjson.loads(data)
    except orjson.JSONDecodeError:
        message = _mended(data)
    return message if isinstance(message, dict) else None


def _mended(data: bytes) -> Any:
    """JavaScript sends half an emoji where it cut a string, and Python sends NaN. They become U+FFFD and null."""
    try:
        text = json.dumps(json.loads(data, parse_constant=lambda _: None), ensure_ascii=False)
        return orjson.loads(_SURROGATE.sub("\ufffd", text))
    except (ValueError, RecursionError):
        return None


def is_answer(message: Json) -> bool:
    return "method" not in message and ("result" in message or "error" in message)


def lost(cause: str) -> Uncertain:
    return Uncertain("reply_lost", f"{cause} {UNSURE}")


def malformed() -> Uncertain:
    return lost("The connector's reply is not a valid MCP message.")


def too_large() -> Uncertain:
    return lost(f"The connector's reply is over {MAX_MESSAGE_BYTES >> 20} MiB.")
