"""The audit's exception types. Each has a stable code, and a message with the cause and the next step."""


class AuditError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class NoSuchEvent(AuditError):
    def __init__(self, seq: int) -> None:
        super().__init__("no_such_event", f"The database holds no event {seq}. See `seatwarden audit search`.")


class ChainBroken(AuditError):
    """The chain does not verify. `seq` is the first event that cannot be trusted, where the fault lies with one."""

    def __init__(self, seq: int | None, cause: str) -> None:
        super().__init__("chain_broken", f"{cause} Keep this copy as evidence and compare it with a backup or export.")
        self.seq = seq
        self.cause = cause


class BadSearch(AuditError):
    def __init__(self, message: str) -> None:
        super().__init__("bad_search", message)
