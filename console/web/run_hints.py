"""Which conversation and which worktree a call over MCP comes from, where only the host's hook says so.

The hook sees the call just before it is sent. Placed in the same run, it shares that conversation's grants and taint.
A host has one MCP connection for all its worktrees, so the call also takes the seat of the one where the hook saw it.
"""

import threading
from dataclasses import dataclass, field

from agents.core import seats
from agents.gate.evaluation import digest_of
from agents.models import Seat

# The oldest are dropped: they are calls that the host went on to refuse itself.
MAX_KEPT = 1000


@dataclass(frozen=True)
class Announcement:
    token: str = field(repr=False)
    run: str = ""
    call_id: str = ""
    # The same for the seats that one connected host has in the worktrees of one repository. Empty for other seats.
    family: tuple[str, ...] = ()


_waiting: dict[str, list[Announcement]] = {}
_lock = threading.Lock()


def announce(seat: Seat, token: str, run: str, call_id: str, tool: str, arguments: object) -> None:
    key, announcement = digest_of(tool, arguments), Announcement(token, run, call_id, _family(seat))
    with _lock:
        _waiting[key] = [*_waiting.pop(key, ()), announcement][-MAX_KEPT:]
        if len(_waiting) > MAX_KEPT:
            del _waiting[next(iter(_waiting))]


def claim(token: str, call_id: str, tool: object, arguments: object) -> Announcement:
    """The announcement of this very call, which is used up. With none, the caller's own seat and its standing run."""
    unannounced = Announcement(token)
    key = digest_of(tool, arguments or {}) if _waiting else ""
    if key not in _waiting:
        return unannounced
    seat = seats.of_token(token) if any(each.token != token for each in _waiting.get(key, ())) else None
    family = _family(seat) if seat else ()
    with _lock:
        listed = _waiting.get(key, [])
        own = [each for each in listed if each.token == token or (family and each.family == family)]
        if not own:
            return unannounced
        # Two sub-agents may run the same command at once, and only the id tells their calls apart.
        found = max(reversed(own), key=lambda each: each.call_id == call_id)
        listed.remove(found)
        if not listed:
            del _waiting[key]
    return found


def _family(seat: Seat) -> tuple[str, ...]:
    connected = seat.host and seat.chosen_workspace
    return (seat.host, seat.machine, seat.git_folder or f"{seat.chosen_workspace}/.git") if connected else ()
