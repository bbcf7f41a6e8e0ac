"""Generates ids that sort by creation time, so that one index serves look-ups, ordering and time ranges."""

import secrets
import time
from datetime import datetime

LENGTH = 24


def new() -> str:
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def first_at(moment: datetime) -> str:
    """A bound that sorts before every id made from that moment on."""
    return f"{int(moment.timestamp() * 1_000_000):014x}"
