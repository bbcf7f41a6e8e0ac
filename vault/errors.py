"""The vault's one error. Its message names the cause and the next step, and never holds a value or a key."""


class VaultError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
