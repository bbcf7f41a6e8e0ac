"""Starts and stops the chat relay, and says how it stands. Nothing of the relay is loaded until a bot is connected."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from console.chat import pairing
from console.chat.models import Bot

if TYPE_CHECKING:
    from console.chat.relay import Relay

_relays: "list[Relay]" = []
_starting = threading.Lock()


@dataclass(frozen=True)
class ChatStatus:
    state: Literal["off", "pairing", "unpaired", "paired"]
    service: str = ""
    bot: str = ""
    person: str = ""
    # Why messages do not pass just now.
    problem: str = ""


def status() -> ChatStatus:
    if not (bot := pairing.active()):
        idle = Bot.objects.first()
        return ChatStatus("unpaired", idle.service, idle.name) if idle else ChatStatus("off")
    problem = _relays[0].problem if _relays else ""
    return ChatStatus("paired" if bot.person else "pairing", bot.service, bot.name, bot.person_name, problem)


def start() -> None:
    """Does nothing if no bot is connected, or if the relay is running."""
    with _starting:
        if not _relays and Bot.objects.exists():
            from console.chat.relay import Relay

            _relays.append(Relay())
            _relays[0].start()


def stop() -> None:
    with _starting:
        if _relays:
            _relays.pop().stop()
