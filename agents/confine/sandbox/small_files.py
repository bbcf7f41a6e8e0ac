"""Reads the start of a file that a workspace may have made into anything, such as a FIFO. It never blocks or fails."""

import os
from pathlib import Path

MAX_BYTES = 1 << 20


def read_small(file: Path, limit: int = MAX_BYTES) -> str:
    """Empty unless it is a regular file that can be read."""
    try:
        if not file.is_file():
            return ""
        with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as opened:
            return (opened.read(limit) or b"").decode(errors="replace")
    except (OSError, ValueError):
        return ""
