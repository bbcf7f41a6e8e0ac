"""A connector's health as of its last check. The upstream's error text is redacted before anyone is shown it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from django.utils import timezone

from vault import store

MAX_DETAIL_LENGTH = 2000


class Connection(StrEnum):
    IDLE = "idle"  # not needed since the console started
    CONNECTED = "connected"
    UNAUTHORIZED = "unauthorized"
    FAILING = "failing"


@dataclass(frozen=True)
class Health:
    status: Connection = Connection.IDLE
    problem: str = ""
    detail: str = ""
    revision: str = ""
    checked: datetime | None = None


def of_trouble(status: Connection, problem: str, detail: str) -> Health:
    return Health(status, problem, store.redactor().text(detail)[-MAX_DETAIL_LENGTH:], "", timezone.now())
