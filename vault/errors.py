"""The vault's errors. A message names the cause and the next step, and never holds a value or a key."""


class VaultError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class BadInput(VaultError):
    """What was given is wrong in itself, whatever state the vault is in."""


class UnknownSecret(VaultError):
    """It does not exist, or the seat may not know that it does."""
