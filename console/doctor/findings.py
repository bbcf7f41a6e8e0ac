"""The result type of the doctor's checks. Every warning or fault comes with a fix."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # the console works, with something missing or at risk
    FAULT = "fault"  # it cannot work, or a guarantee no longer holds


@dataclass(frozen=True)
class Finding:
    name: str
    level: Level
    detail: str
    fix: str = ""
    # The contents of a file that the fix speaks of.
    attachment: str = ""
    # The detail names no seat, secret, host or workspace, so a bug report may hold it.
    shareable: bool = False
