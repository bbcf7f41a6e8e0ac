"""Keeps the scripts that are under way, and wakes each when its call ends.

Between two steps a script is a snapshot in the console's memory, with no thread, and soon with no process. It is never
stored, so a script cannot outlive the console or take a step twice.
"""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.core import pubsub
from agents.core.pubsub import Notice, Topic
from agents.errors import TooMany
from agents.models import Action, Seat
from agents.queue import dispatch, in_flight
from agents.states import UNFINISHED
from agents.tools.base import Json

if TYPE_CHECKING:
    from pydantic_monty import Monty

LANE = "code"
STEP_TASK = "script"
MAX_AT_ONCE = 8


@dataclass
class Script:
    id: str
    seat: str
    code: str
    # Keeps the sweep from taking the action for lost.
    hold: ExitStack = field(default_factory=ExitStack)
    stepping: threading.Lock = field(default_factory=threading.Lock)
    snapshot: bytes = b""
    # Its own interpreter, which costs more to start than a call does. It ends when the script has to wait.
    pool: "Monty | None" = None
    _closing: ExitStack = field(default_factory=ExitStack)
    # The call at which it stands: its tool and arguments until the gate has it, and then its action's id.
    wanted: tuple[str, Json] | None = None
    awaited: str = ""
    calls: int = 0
    output: str = ""
    # What the operator said to its calls, which the model must hear whatever the script does with it.
    notes: list[str] = field(default_factory=list)

    def keep(self, pool: "Monty") -> "Monty":
        self.pool = self._closing.enter_context(pool)
        return self.pool

    def rest(self) -> None:
        """End its interpreter's process. The caller holds `stepping`."""
        self.pool = None
        self._closing.close()


_scripts: dict[str, Script] = {}
_lock = threading.Lock()


def begin(action_id: str, seat: str, code: str) -> None:
    script = Script(action_id, seat, code)
    with _lock:
        if sum(other.seat == seat for other in _scripts.values()) >= MAX_AT_ONCE:
            raise TooMany("too_many_scripts", f"The seat has {MAX_AT_ONCE} scripts under way. Wait for one to end.")
        script.hold.enter_context(in_flight.holding(action_id))
        _scripts[action_id] = script
    wake(script)


def find(action_id: str) -> Script | None:
    return _scripts.get(action_id)


def forget(script: Script) -> None:
    with _lock:
        _scripts.pop(script.id, None)
    script.rest()
    script.hold.close()


def wake(script: Script) -> None:
    dispatch.send(STEP_TASK, script.id, LANE)


def sweep() -> None:
    """Wake those that do not wait for a call: a pause or a budget held them, a notice was lost, or they must stop."""
    if resting := [script for script in list(_scripts.values()) if not script.stepping.locked()]:
        awaited = Action.objects.filter(id__in=[script.awaited for script in resting], status__in=UNFINISHED)
        unfinished = set(awaited.values_list("id", flat=True))
        switched_on = set(Seat.objects.filter(code_mode=True).values_list("name", flat=True))
        for script in resting:
            if script.stepping.acquire(blocking=False):
                try:
                    script.rest()
                finally:
                    script.stepping.release()
            if script.awaited not in unfinished or script.seat not in switched_on:
                wake(script)


def _on_notice(notice: Notice) -> None:
    if _scripts and (action := notice.action) and notice.topic is not Topic.OUTPUT:
        for script in list(_scripts.values()):
            if (action.id == script.awaited and action.finished) or (action.id == script.id and action.stop_asked):
                wake(script)


pubsub.listeners.append(_on_notice)
