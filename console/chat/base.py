"""What the chat services have in common: the messages that pass, the client's interface, and its failures.

No failure quotes a request, since a Telegram URL holds the bot's token.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import httpx

from agents.confine.egress.urls import parse_url
from agents.errors import Problem

TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Message:
    # Shown as it stands: no markup, mention or link is read in it.
    text: str
    link: str = ""
    # Each button's label and value.
    buttons: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Incoming:
    """A button's press, or a message in a private conversation."""

    person: str
    conversation: str
    name: str = ""
    pressed: str = ""
    text: str = ""
    reply_to: str = ""


class Unavailable(Problem):
    """The service takes no call just now."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__("chat_unavailable", message)
        self.retry_after = retry_after


class Rejected(Unavailable):
    """The service will never take this message or edit, though it may take others."""


class Client(ABC):
    title: ClassVar[str]
    # How long a message's text may be, by `length`.
    room: ClassVar[int]

    def __init__(self, url: str, tokens: list[str], proxy: str) -> None:
        self.url, self.tokens, self.proxy = url, tokens, proxy
        self.is_local = parse_url(url).host.is_loopback
        self.http = httpx.Client(
            proxy=None if self.is_local else proxy or None, trust_env=not self.is_local, timeout=TIMEOUT_SECONDS
        )

    @abstractmethod
    def check(self) -> str:
        """Try the tokens, and return the bot's name."""

    @abstractmethod
    def send(self, conversation: str, message: Message) -> str:
        """Returns the message's id."""

    @abstractmethod
    def edit(self, conversation: str, message_id: str, message: Message) -> None: ...

    @abstractmethod
    def receive(self) -> Iterator[Incoming | None]:
        """Yields None whenever the connection is found to work. Ends if the service asks for a new connection."""

    def post(self, path: str, body: dict[str, Any], **options: Any) -> tuple[httpx.Response, dict[str, Any]]:
        try:
            reply = self.http.post(f"{self.url}/{path}", json=body, **options)
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise Unavailable(f"{self.title} cannot be reached ({cause}). Check the network and the proxy.") from None
        try:
            data = reply.json()
        except ValueError:
            data = None
        return reply, data if isinstance(data, dict) else {}

    def limited(self, seconds: object) -> Unavailable:
        wait = int(str(seconds)) if str(seconds).isdecimal() else 0
        return Unavailable(f"{self.title} limits the rate of calls. Wait a moment.", wait)


def length(text: str) -> int:
    """In UTF-16 code units, as Telegram counts."""
    return len(text.encode("utf-16-le")) // 2


def clipped(text: str, room: int) -> str:
    if length(text) <= room:
        return text
    return text.encode("utf-16-le")[: 2 * (room - 1)].decode("utf-16-le", "ignore") + "…"
