"""The status enums of actions, undo and seats, and the allowed transitions between an action's statuses."""

from enum import StrEnum


class Status(StrEnum):
    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


# An action in this lane is carried out by the egress proxy, and no worker is woken for it.
PROXY_LANE = "proxy"
# The proxy raises the actions in this one too, but a worker records them.
CONNECT_LANE = "connect"

UNFINISHED = (Status.PENDING, Status.QUEUED, Status.RUNNING)

NEXT: dict[Status, frozenset[Status]] = {
    Status.PENDING: frozenset({Status.QUEUED, Status.DENIED, Status.EXPIRED, Status.CANCELLED}),
    Status.QUEUED: frozenset({Status.RUNNING, Status.CANCELLED}),
    # A rehearsal's changes go back to `pending` or `queued`, to be judged and claimed like any other write.
    Status.RUNNING: frozenset(Status) - {Status.RUNNING, Status.EXPIRED},
    Status.UNKNOWN: frozenset({Status.SUCCEEDED, Status.FAILED}),
}


class Undo(StrEnum):
    NONE = "none"
    POSSIBLE = "possible"
    BEGUN = "begun"
    DONE = "done"
    DROPPED = "dropped"  # it changed files, but the copies are gone


class SeatStatus(StrEnum):
    PROPOSED = "proposed"  # asked for by a connected host, and not yet approved
    ACTIVE = "active"
    PAUSED = "paused"
    RETIRED = "retired"


class Mode(StrEnum):
    """How far the seat of a connected host is held to policy."""

    GATED = "gated"
    CONFINED = "confined"
    OBSERVE = "observe"

    @property
    def caveat(self) -> str:
        return _CAVEATS[self]


_CAVEATS = {
    Mode.GATED: "Its calls are judged, but not confined or redacted. That stops mistakes, not a hostile agent.",
    Mode.CONFINED: "Its commands run in the sandbox. Its other calls are judged, but not confined or redacted.",
    Mode.OBSERVE: "Ungated: its calls are only recorded, and the host's own prompts are in charge.",
}


class Actor(StrEnum):
    OPERATOR = "operator"
    SEAT = "seat"
    CONSOLE = "console"
