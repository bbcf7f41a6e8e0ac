"""The `seatwarden backup` and `seatwarden restore` commands.

They work directly on the data folder, never over REST. A backup can be made whether or not a console is running.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from agents.errors import Conflict, Invalid, Problem
from console import boot
from console.cli.output import hint, say
from console.cli.progress import showing
from console.local import data_folder
from console.local.escape import one_line

KEEPING_THE_KEY = {
    "keyring": "It is in this user's OS keyring. To restore on another machine you need that keyring; or else move "
    "the key with `seatwarden secret rotate-master --passphrase` or `--key-file`, and back up again.",
    "passphrase": "It comes from the vault's passphrase. Keep that in your password manager.",
    "key-file": "It comes from the vault's key file. Keep a copy of that, away from your backups.",
}


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: Path, force: bool) -> None:
    """Write a backup to FILE. The console may be running."""
    if (file.exists() or file.is_symlink()) and not (force and file.is_file()):
        raise Conflict("exists", f"{file} exists. Choose another name, or replace an earlier backup with --force.")
    if not file.parent.is_dir():
        raise Invalid("no_folder", f"There is no folder {file.parent}. Create it, or choose another.")
    if file.resolve().is_relative_to(data_folder.folder()):
        raise Invalid("inside_home", f"{file} is inside the data folder, and would be lost with it. Put it elsewhere.")
    with _database():
        from console.storage import checks, migrate
        from console.storage.backups.backup import make
        from vault.models import Header

        if not checks.exists():
            raise Problem("no_database", f"{data_folder.folder()} holds nothing to back up. Check SEATWARDEN_HOME.")
        checks.check()
        migrate.is_behind()
        with showing("Backing up"):
            missed = make(file)
        source = Header.objects.values_list("source", flat=True).first()
    say(f"Backed up to {file} ({file.stat().st_size:,} bytes).")
    for entry in missed:
        say(f"Left out: {one_line(entry)}", err=True, fg="yellow")
    if source:
        say(f"The master key is not inside, and the secrets cannot be read without it. {KEEPING_THE_KEY[source]}")
    else:
        say("The master key is never inside. The vault has none yet, so there is none to keep.")
    hint("Nor are the operator token, the keys of hosts and runners, undo copies, or your own workspaces.")
    hint("Keep it private: it holds the audit with its signing key, and recent arguments and results.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--accept-broken-chain", is_flag=True, help="Restore it even if its audit does not verify.")
def restore(file: Path, accept_broken_chain: bool) -> None:
    """Restore a backup into an empty data folder, on SQLite or PostgreSQL."""
    with _database():
        from console.storage import restore
        from vault import store

        with showing("Restoring"):
            resumed = restore.restore(file, accept_broken_chain)
    say(
        f"Restored the backup of {resumed.made} into {data_folder.folder()}. "
        f"The audit resumes after event {resumed.head}."
    )
    if resumed.fault:
        say(f"The audit does not verify: {resumed.fault} See `seatwarden audit acknowledge --help`.", fg="red")
    if resumed.unknown or resumed.cancelled:
        say(f"Actions that will not run again: {resumed.unknown} now unknown, {resumed.cancelled} cancelled.")
    if resumed.patches:
        say("Drafts are closed. Their unlanded work is in these patches, for `git apply` in its workspace:")
        for patch in resumed.patches:
            say(f"  {patch}")
        hint("Any commits are beside them in ID.bundle, LFS objects in ID.lfs, and those of submodules in ID.inner.")
    if store.sealed():
        say(f"The secrets need the master key that was in use then. {store.status().problem}", fg="yellow")
    hint("Seats, their tokens and policy are as they were then: revoke again what you have revoked since.")
    hint("Start with `seatwarden up`. Then `connect` each host again.")
    hint("Revoke each runner, start it with --pair, and pair it again.")


@contextmanager
def _database() -> Iterator[None]:
    boot.setup()
    from django.db import Error

    try:
        yield
    except Error as error:
        cause = str(error).partition("\n")[0]
        message = f"The database failed ({cause}). Nothing was changed; check it and its disk."
        raise Problem("database", message) from None
