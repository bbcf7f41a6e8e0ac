"""The `seatwarden chat` commands, which connect a Telegram or Slack bot, pair it with you, and turn it off."""

import click

from console.cli import masterkeys
from console.cli.output import ask_hidden, facts, has_terminal, hint, json_option, say
from console.local.api_client import call


@click.group()
def chat() -> None:
    """Answer cards and finished drafts in Telegram or Slack. The service sees all that is sent there."""


@chat.command()
@click.argument("service", type=click.Choice(["telegram", "slack"]))
@click.option("--url", default="", help="The API's address, for a Bot API server of your own or for GovSlack.")
def connect(service: str, url: str) -> None:
    """Give the bot's token, and for Slack the app-level token after it, at the prompt or piped in."""
    masterkeys.make_ready()
    hint(f"{service.title()} will see each card and finished draft, with its commands and diffs.")
    given = ask_hidden("Bot token").removeprefix("\ufeff").split()
    if service == "slack" and len(given) == 1 and has_terminal():
        given.append(ask_hidden("App-level token"))
    given.sort(key=lambda token: token.startswith("xapp-"))
    body = {"service": service, "token": "".join(given[:1]), "app_token": " ".join(given[1:]), "url": url}
    say(call("PUT", "/chat", body)["instruction"])


@chat.command()
def pair() -> None:
    """End the pairing, and print a new code."""
    say(call("POST", "/chat/pair")["instruction"])


@chat.command()
@json_option
def status(as_json: bool) -> None:
    """Say who is paired, and why messages do not pass if they do not."""
    found = call("GET", "/chat")
    facts(found if as_json else {name: value for name, value in found.items() if value}, as_json)


@chat.command()
def off() -> None:
    """Turn chat off, and forget its tokens."""
    call("DELETE", "/chat")
    say("Chat is off.")
