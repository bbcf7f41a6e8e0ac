"""The secrets of this data folder."""

from vault.redactor import Redactor

_SHAPES_ONLY = Redactor()


def start() -> None:
    """Unseal from the keyring or the key file, where that is possible."""


def sealed() -> bool:
    return False


def redactor() -> Redactor:
    return _SHAPES_ONLY
