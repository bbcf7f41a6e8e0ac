"""The `seatwarden push` commands, which set up, test and turn off push notifications."""

import click

from console.cli import masterkeys
from console.cli.output import ask_hidden, say
from console.local.api_client import call


@click.group()
def push() -> None:
    """Be told on your phone or in a chat when an action waits."""


@push.command("set")
def set_urls() -> None:
    """Give Apprise URLs, typed at the prompt or piped in. They are kept in the vault."""
    masterkeys.make_ready()
    call("PUT", "/push", {"urls": ask_hidden("Apprise URLs, separated by spaces").split()})
    say("Push is on. Try it with `seatwarden push test`.")


@push.command()
def status() -> None:
    """Say whether push is on."""
    say(f"Push is {'on' if call('GET', '/push')['on'] else 'off'}.")


@push.command()
def test() -> None:
    """Send a test message to each URL."""
    deliveries = call("POST", "/push/test")["items"]
    for delivery in deliveries:
        say(f"{delivery['service']}: {'delivered' if delivery['delivered'] else 'failed'}")
    if not all(delivery["delivered"] for delivery in deliveries):
        raise click.ClickException("A service did not take the message. Check its URL, and set it again.")


@push.command()
def off() -> None:
    """Turn push off, and forget its URLs."""
    call("DELETE", "/push")
    say("Push is off.")
