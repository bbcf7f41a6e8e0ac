"""Connects a chat bot, pairs it with one person, and turns it off.

The bot's tokens are secrets in the vault that are bound to no host, so no agent can send them anywhere. A pairing code
works once and for ten minutes, and has too many bits to be guessed.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from django.utils import timezone

from agents import tokens
from agents.core import installation, pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict, Invalid
from agents.secrets import manage, service_urls
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from console.chat.models import Bot, new_key
from console.local.escape import one_line
from vault import changes, store
from vault.bindings import Bindings
from vault.masterkey import MasterKey

if TYPE_CHECKING:
    from console.chat.base import Client, Incoming

Service = Literal["telegram", "slack"]

CODE_LIFETIME = timedelta(minutes=10)
SECRETS = ("seatwarden.chat.bot", "seatwarden.chat.app")
URLS = {"telegram": "https://api.telegram.org", "slack": "https://slack.com/api"}

# Each token's field, its shape, and how that is said.
_SHAPES = {
    "telegram": [
        ("token", r"[0-9]{1,20}:[\w-]{20,200}", "the bot's token from BotFather, which is digits, a colon and a key")
    ],
    "slack": [
        ("token", r"xoxb-[\w-]{10,300}", "the app's bot token, which begins with xoxb-"),
        ("app_token", r"xapp-[\w-]{10,300}", "an app-level token, which begins with xapp-"),
    ],
}


@dataclass(frozen=True)
class Invitation:
    code: str
    instruction: str


def connect(service: Service, token: str, app_token: str = "", url: str = "") -> Invitation:
    """Replaces any earlier bot and its pairing, but only once the service has taken the tokens."""
    given, address = [token.strip(), app_token.strip()], service_urls.checked(url.strip() or URLS[service], keyed=True)
    for (field, shape, wanted), value in zip(_SHAPES[service], given, strict=False):
        if not re.fullmatch(shape, value, re.ASCII):
            raise Invalid("bad_chat_token", f"{field}: give {wanted}.")
    if any(given[len(_SHAPES[service]) :]):
        raise Invalid("bad_chat_token", "app_token: only Slack has one. Leave it out.")
    given = given[: len(_SHAPES[service])]
    client = client_for(service, address, given)
    with client.http:
        name = client.check()
    return _invite(service, address, name, changes.writing_key(), given)


def invite_again() -> Invitation:
    """Ends the pairing, and makes a new code for the same bot."""
    if not (bot := Bot.objects.first()):
        raise Conflict("no_chat", "No chat is connected. Connect one with `seatwarden chat connect`.")
    return _invite(bot.service, bot.url, bot.name, None, [])


@transactional
def turn_off() -> None:
    if Bot.objects.all().delete()[0]:
        _record("turn chat off")
    _forget_tokens()


def active() -> Bot | None:
    """The bot, if it is paired or may still be."""
    bot = Bot.objects.filter(token_hash=installation.current().operator_token_hash).first()
    return bot if bot and (bot.person or bot.code_expires > timezone.now()) else None


def tokens_of(bot: Bot) -> list[str]:
    return [store.reveal_locally(name) for name in SECRETS[: len(_SHAPES[bot.service])]]


def client_for(service: str, url: str, given: list[str]) -> "Client":
    from console.chat.slack import Slack
    from console.chat.telegram import Telegram

    return (Slack if service == "slack" else Telegram)(url, given, installation.current().proxy)


@transactional
def accept(bot: Bot, incoming: "Incoming") -> bool:
    """Pair with the sender, if the message holds the code. A copy may bring a full stop, and a link `/start`."""
    code = found[0] if (found := re.search("[0-9a-f]{32}", incoming.text.lower())) else ""
    who = {"person": incoming.person, "conversation": incoming.conversation}
    if not tokens.matches(code, bot.code_hash):
        return False
    name = one_line(incoming.name[:64])
    if not Bot.objects.filter(id=bot.id, person="").update(**who, person_name=name, code_hash=""):
        return False
    _record(f"pair {name} on {bot.service.title()}", channel=bot.service, **who)
    return True


@transactional
def _invite(service: str, url: str, name: str, key: MasterKey | None, given: list[str]) -> Invitation:
    Bot.objects.all().delete()
    if key:
        _forget_tokens()
        for secret, value in zip(SECRETS, given, strict=False):
            manage.put(key, secret, value, Bindings())
    code = new_key()
    Bot.objects.create(
        service=service,
        url=url,
        name=name,
        token_hash=installation.current().operator_token_hash,
        code_hash=tokens.hashed(code),
        code_expires=timezone.now() + CODE_LIFETIME,
    )
    _record(f"offer to pair with the {service.title()} bot {name}", channel=service, url=url)
    way = f"send it to {name} in a direct message" if service == "slack" else f"open https://t.me/{name}?start={code}"
    return Invitation(code, f"Your pairing code is {code}. Within ten minutes, {way}")


def _forget_tokens() -> None:
    for secret in filter(manage.find, SECRETS):
        manage.delete(secret)


def _record(summary: str, **details: str) -> None:
    record(EventName.SETTINGS_CHANGED, actor=Actor.OPERATOR, payload={"summary": summary, **details})
    pubsub.publish(Topic.SIGNINS)
