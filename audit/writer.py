"""Records an audit event: redacts it, links it into the hash chain and inserts it.

No other code records events. The event commits with the caller's transaction, or not at all.
"""

import time
from collections.abc import Mapping
from typing import Any

import orjson

from audit import chain, table
from audit.events import EventName
from audit.transaction import transactional
from vault.store import redactor


@transactional
def record(
    event: EventName,
    *,
    actor: str,
    seat: str = "",
    run: str = "",
    action: str = "",
    tool: str = "",
    verdict: str = "",
    payload: Mapping[str, Any] | None = None,
) -> int:
    """Append an event and return its seq. The transaction holds the write lock, so the head cannot move meanwhile."""
    text = _json(redactor().data(dict(payload or {})))
    last, previous = table.head()
    row = chain.link(last + 1, previous, time.time_ns() // 1000, (event, actor, seat, run, action, tool, verdict), text)
    table.append([row])
    return row.seq


def _json(payload: Any) -> str:
    try:
        return orjson.dumps(payload).decode()
    except orjson.JSONEncodeError:
        # An outcome must be recorded whatever a tool returned.
        return orjson.dumps(_encodable(payload)).decode()


def _encodable(value: Any) -> Any:
    """Spell out as text what JSON cannot hold, such as a lone surrogate or an integer beyond 64 bits."""
    if isinstance(value, Mapping):
        return {_encodable(str(key)): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    if value is None or isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 64):
        return value
    return redactor().data(str(value)).encode(errors="backslashreplace").decode()
