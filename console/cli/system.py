"""The top-level commands `up`, `open`, `token`, `status`, `stop` and `resume`."""

import os
import sys
from urllib.parse import urlsplit

import click

from console.cli.output import facts, hint, json_option, say
from console.local import api_client, data_folder
from vault.wording import sealed_notice

port_option = click.option(
    "--port",
    default=data_folder.DEFAULT_PORT,
    type=click.IntRange(0, 65535),
    show_default=True,
    help="0 picks a free one.",
)


@click.command()
@port_option
def up(port: int) -> None:
    """Start the console."""
    from console.server.up import serve

    def announce(bound: int, link: str) -> None:
        from agents.queue import dispatch
        from vault import masterkey, store

        url = f"http://{data_folder.LOOPBACK}:{bound}"
        if store.sealed():
            say(sealed_notice(store.status().problem), err=True, fg="yellow")
        elif problem := masterkey.key_file_problem():
            say(f"SEATWARDEN_KEY_FILE cannot be used. {problem}", err=True, fg="yellow")
        if dispatch.unserved():
            hint("With Redis, file, shell and web actions need a worker. Start each with `seatwarden worker`.")
        say(f"Seatwarden is up at {url}, with its data in {data_folder.folder()}")
        say(f"Sign in with this one-time link (`seatwarden open` makes another):\n\n  {url}{link}\n")
        explain_tunnel(bound)

    serve(port, announce)


@click.command("open")
def open_console() -> None:
    """Print a one-time sign-in link. It opens if there is a display."""
    url = api_client.console_url()
    link = url + api_client.call("POST", "/signin-links")["path"]
    say(link)
    explain_tunnel(urlsplit(url).port or 80)
    open_in_browser(link)


@click.command()
@click.option("--rotate", is_flag=True, help="Replace it first. Every sign-in ends.")
@click.option("--metrics", is_flag=True, help="Print the token that can only read /metrics instead.")
def token(rotate: bool, metrics: bool) -> None:
    """Print the operator token."""
    from agents import tokens

    own = api_client.call("POST", "/token/rotate")["token"] if rotate else api_client.stored_token()
    say(tokens.for_metrics(tokens.hashed(own)) if metrics else own)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the console runs, and what waits for you."""
    facts({"url": api_client.console_url()} | api_client.call("GET", "/status"), as_json)


@click.command()
def stop() -> None:
    """Stop everything. All seats pause, and all that is unfinished is cancelled."""
    api_client.call("POST", "/stop")
    say("Every seat is stopped, also after a restart, until `seatwarden resume`.")


@click.command()
def resume() -> None:
    """Let the seats work again after `stop`."""
    api_client.call("POST", "/resume")
    say("The seats may work again.")


def explain_tunnel(port: int) -> None:
    if len(connection := os.environ.get("SSH_CONNECTION", "").split()) == 4:
        import getpass

        *_, address, ssh_port = connection
        option = "" if ssh_port == "22" else f" -p {ssh_port}"
        tunnel = f"ssh -L {port}:{data_folder.LOOPBACK}:{port} -N{option} {getpass.getuser()}@{address}"
        hint(f"You are connected over SSH. For the link to work, run this on your own machine:\n\n  {tunnel}\n")


def open_in_browser(link: str) -> None:
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_display and "SSH_CONNECTION" not in os.environ:
        import webbrowser

        webbrowser.open(link)
