"""Reads and generates the operator token.

It is stored in the OS keyring or, on a machine with none, in a file that only the operator can read.
"""

from pathlib import Path

from vault import keychain
from vault.disk import write_durably

FILE = "operator-token"
# An empty file that says the token is in the keyring, so that a locked keyring is never taken for a first start.
KEYRING_MARK = "operator-token-in-keyring"
ENTRY = "operator-token"


def read(home: Path) -> str | None:
    if (home / KEYRING_MARK).exists():
        return keychain.read_token(home, ENTRY)
    try:
        return (home / FILE).read_text().strip()
    except FileNotFoundError:
        return None


def adopt(home: Path) -> None:
    """A restored folder shares its keyring entries with the original, whose token a new one would overwrite."""
    if keychain.available() and keychain.read(home, ENTRY):
        write_durably(home / KEYRING_MARK, b"")


def generate(home: Path) -> str:
    """Make a token and store it, in place of any earlier one."""
    # Every command reads the token, and would pay for the hash libraries that this imports.
    from agents import tokens

    token = tokens.new(tokens.OPERATOR)
    if (home / KEYRING_MARK).exists() or keychain.available():
        keychain.replace(home, ENTRY, token)
        write_durably(home / KEYRING_MARK, b"")
        (home / FILE).unlink(missing_ok=True)
    else:
        write_durably(home / FILE, token.encode())
    return token
