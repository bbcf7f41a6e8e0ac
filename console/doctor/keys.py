"""The doctor's checks that the operator token and the vault's key are available, and to the operator alone."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agents.core import installation
from agents.errors import Problem
from audit import exposures
from console.doctor.findings import Finding, Level
from console.local import api_client, data_folder, operator_token
from vault import keychain, store
from vault.errors import VaultError
from vault.models import Source
from vault.wording import describe_source, way_to_unseal


def check() -> Iterator[Finding]:
    yield _token(data_folder.folder())
    vault, exposed, running = _read_vault()
    yield _vault(vault, running)
    if vault["key_file"] and (path := Path(vault["key_file"])).exists() and path.stat().st_mode & 0o077:
        fix = f"Run `chmod 600 {shlex.quote(str(path))}`."
        yield Finding("vault", Level.WARNING, f"The key file {path} is open to other users.", fix)
    for name in vault["damaged"]:
        yield Finding("vault", Level.FAULT, f"{name} is damaged.", "Set it again with its hosts, or delete it.")
    for name in vault["unredacted"]:
        yield Finding("vault", Level.WARNING, f"{name} is too short to be masked.", "Rotate it to a longer value.")
    if exposed:
        fix = "`seatwarden secret exposures` lists the events, and `seatwarden audit erase` removes the copies."
        yield Finding("vault", Level.WARNING, "The audit holds a value from before it was stored.", fix, shareable=True)


def _token(folder: Path) -> Finding:
    def found(level: Level, detail: str, fix: str = "") -> Finding:
        return Finding("keyring", level, detail, fix, shareable=True)

    try:
        token = operator_token.read(folder)
    except VaultError as error:
        return found(Level.WARNING, "The operator token is in a keyring that is out of reach.", error.message)
    if not (token and installation.is_operator(token)):
        fix = "Start the console again, which stores and adopts one."
        return found(Level.FAULT, "The operator token is missing, or is not the one that the console knows.", fix)
    if (folder / operator_token.KEYRING_MARK).exists():
        return found(Level.OK, "The operator token is in the OS keyring.")
    if keychain.available():
        fix = "Move it there with `seatwarden token --rotate`."
        return found(Level.WARNING, "The operator token is in a file, though an OS keyring is at hand.", fix)
    return found(Level.OK, "None is at hand, so the operator token is in a private file.")


def _read_vault() -> tuple[dict[str, Any], bool, bool]:
    """Its status, whether the audit holds a value, and whether a running console said so. Only it can be unlocked."""
    try:
        if data_folder.console_url():
            return api_client.call("GET", "/vault"), any(api_client.listing("/vault/exposures")), True
    except (Problem, VaultError):
        pass  # The operator token is out of reach, which has its own finding.
    return asdict(store.status()), bool(exposures.find()), False


def _vault(vault: dict[str, Any], running: bool) -> Finding:
    if not vault["sealed"] or (vault["source"] == Source.PASSPHRASE and not running):
        detail = f"Secrets: {vault['secrets']}. {describe_source(vault['source'], vault['key_file'])}"
        return Finding("vault", Level.OK, detail)
    if running:
        return Finding("vault", Level.FAULT, "It is sealed, so no action can run.", way_to_unseal(vault["problem"]))
    # A keyring that is locked in this login may be open in the one that starts the console.
    level = Level.WARNING if vault["source"] == Source.KEYRING else Level.FAULT
    return Finding("vault", level, "Started from here, it would be sealed.", vault["problem"])
