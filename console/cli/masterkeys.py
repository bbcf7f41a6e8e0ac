"""The `seatwarden secret` commands for the master key: `status`, `init`, `unlock` and `rotate-master`.

A passphrase is never taken as a command-line argument.
"""

from pathlib import Path

import click

from agents.wording import counted
from console.cli.output import Item, ask_hidden, combine_options, has_terminal, hint, json_option, print_json, say
from console.local.api_client import call
from vault.wording import SUGGESTED_KEY_FILE, describe_source, sealed_notice

KEY_FILE = click.Path(dir_okay=False, path_type=Path)
OLD_KEY_GOES = "The old key is deleted from the keyring, so the secrets in earlier backups can never be read again."
source_options = combine_options(
    click.option("--passphrase", is_flag=True, help="From a passphrase, typed at the prompt or piped in."),
    click.option("--key-file", type=KEY_FILE, help="From this file, which is created if it does not exist."),
    click.option("--keyring", is_flag=True, help="In the OS keyring."),
)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the vault is sealed, and where its key is."""
    (print_json if as_json else _print_status)(call("GET", "/vault"))


@click.command()
@source_options
def init(passphrase: bool, key_file: Path | None, keyring: bool) -> None:
    """Choose where an empty vault keeps its master key."""
    choice = _choice(passphrase, key_file, keyring)
    if not choice and has_terminal() and call("GET", "/vault")["needs_choice"]:
        choice = _ask_for_choice()
    _print_status(call("POST", "/vault/init", choice))


@click.command()
@click.option("--key-file", type=KEY_FILE, help="Where the key file is, if it has moved.")
def unlock(key_file: Path | None) -> None:
    """Unseal the vault. Give its passphrase, or try the keyring or key file again."""
    _print_status(_unlock(call("GET", "/vault"), key_file))


@click.command("rotate-master")
@source_options
def rotate_master(passphrase: bool, key_file: Path | None, keyring: bool) -> None:
    """Re-encrypt every secret under a new master key. It may come from another source."""
    source = call("GET", "/vault")["source"]
    if not (key_file or keyring):
        passphrase = passphrase or source == "passphrase"
    if source == "keyring":
        say(OLD_KEY_GOES, err=True, fg="yellow")
        if has_terminal():
            click.confirm("Go on?", abort=True, err=True)
    _print_status(call("POST", "/vault/rotate", _choice(passphrase, key_file, keyring)))
    hint("Run `seatwarden backup` now: the secrets in earlier backups need the old key.")


def make_ready() -> None:
    """Before a secret is stored, ask for the key that the vault lacks. With no terminal, the store names it instead."""
    if not has_terminal():
        return
    vault = call("GET", "/vault")
    if vault["needs_choice"]:
        _print_status(call("POST", "/vault/init", _ask_for_choice()))
    elif vault["locked"]:
        _unlock(vault, None)


def _unlock(vault: Item, key_file: Path | None) -> Item:
    asks = vault["source"] == "passphrase" and vault["locked"]
    given = {"passphrase": ask_hidden("The vault's passphrase")} if asks else _choice(False, key_file, False)
    unlocked: Item = call("POST", "/vault/unlock", given)
    return unlocked


def _ask_for_choice() -> Item:
    hint("The vault needs a master key, and no unlocked OS keyring is here to hold one.")
    hint("  passphrase  asked for after each start; until then no action runs")
    hint("  key-file    nothing to type; whoever can read the file can read the secrets")
    if click.prompt("Use", type=click.Choice(["passphrase", "key-file"]), err=True) == "passphrase":
        return _choice(True, None, False)
    return _choice(False, click.prompt("Key file", default=SUGGESTED_KEY_FILE, type=KEY_FILE, err=True), False)


def _choice(passphrase: bool, key_file: Path | None, keyring: bool) -> Item:
    if sum(map(bool, (passphrase, key_file, keyring))) > 1:
        raise click.UsageError("Give only one of --passphrase, --key-file and --keyring.")
    if passphrase:
        return {"source": "passphrase", "passphrase": ask_hidden("New passphrase", twice=True)}
    if key_file:
        return {"key_file": str(key_file.expanduser().absolute())}
    return {"source": "keyring"} if keyring else {}


def _print_status(vault: Item) -> None:
    count = counted(vault["secrets"], "secret")
    say(f"The vault holds {count}. {describe_source(vault['source'], vault['key_file'])}")
    if vault["problem"]:
        say(sealed_notice(vault["problem"]) if vault["sealed"] else vault["problem"], fg="yellow")
    for name in vault["damaged"]:
        say(f"{name} is damaged. Set it again with its hosts, or delete it.", fg="red")
    for name in vault["unredacted"]:
        say(f"{name} is too short to be masked.", fg="yellow")
