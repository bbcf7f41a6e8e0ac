"""The `seatwarden service` commands, which install the console as a user service so that it keeps running."""

import time

import click

from agents.errors import Problem
from console.cli.autostart import manager
from console.cli.output import facts, json_option, say
from console.cli.system import port_option
from console.local import data_folder

START_SECONDS = 20


@click.group()
def service() -> None:
    """Keep the console running across logins and reboots."""


@service.command()
@port_option
def install(port: int) -> None:
    """Install and start it: a systemd user unit, or a launchd agent."""
    install_service(port)


@service.command()
def uninstall() -> None:
    """Stop it and remove it. The data folder stays."""
    chosen = manager()
    if not chosen.path.exists():
        return say("No service is installed.")
    chosen.uninstall()
    return say("The service is removed. A connected host is denied everything while no console runs.")


@service.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether it is installed and running."""
    chosen = manager()
    installed = chosen.path.exists()
    state = {"installed": installed, "running": installed and chosen.is_running()}
    facts(state | {"file": str(chosen.path), "logs": chosen.logs}, as_json)


def install_service(port: int) -> None:
    chosen = manager()
    by_hand = data_folder.console_url() and not chosen.is_running()
    chosen.install(port)
    say(f"Installed {chosen.path}. {chosen.outlast_logout()}")
    if by_hand:
        return say("The console that you started is still running. The service takes over when you stop that one.")
    deadline = time.monotonic() + START_SECONDS
    while not (url := data_folder.console_url()):
        if time.monotonic() > deadline:
            raise Problem("not_running", f"The service is installed, but the console did not start. See {chosen.logs}.")
        time.sleep(0.1)
    return say(f"The console is up at {url}. Sign in with `seatwarden open`.")
