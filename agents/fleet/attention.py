"""Follows the launched programs that are running, and tells which of them wait for the operator.

One thread looks at them all, so a page only reads what it has found. A program cannot say that it waits, so this is
inferred from its output and its model calls.
"""

import logging
import threading
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.drafts import live
from agents.drafts.models import DraftStatus
from agents.drafts.scrollback import BRACKETED_PASTE
from agents.fleet import prompts
from agents.launch import launches, running
from agents.launch.models import Launch
from agents.launch.running import Running
from agents.model_calls import activity
from agents.model_calls.activity import Activity, State

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
QUIET_SECONDS = 3
# Someone who has its terminal open can see it, and is told only if they seem to have left.
ATTACHED_SECONDS = 60
# A program shows that it is at work. One that stays silent so long in the middle of a step was interrupted, or asks.
SILENT_STEP = timedelta(seconds=30)


@dataclass(frozen=True)
class Observation:
    launch: Launch
    # The bytes that it has printed, and when the last of them came.
    printed: int = 0
    printed_at: datetime = field(default_factory=timezone.now)
    tail: str = ""
    activity: Activity = field(default_factory=lambda: Activity(State.STARTING, "", timezone.now()))
    waits_since: datetime | None = None
    is_due: bool = False


_observed: dict[str, Observation] = {}
_stopping = threading.Event()


def of(launch_id: str) -> Observation | None:
    return _observed.get(launch_id)


def asking() -> list[Observation]:
    """Those that wait for an answer, and of which the operator should be told."""
    return [each for each in _observed.values() if each.is_due]


def unseen() -> QuerySet[Launch]:
    """Those that ended with nobody there and with nothing for the Reviews page to announce."""
    return launches.listed().filter(unseen=True, draft__run=F("run"), draft__status=DraftStatus.OPEN.value)


def count() -> int:
    return len(asking()) + unseen().count()


def start() -> None:
    threading.Thread(target=_watch, name="attention", daemon=True).start()


def stop() -> None:
    _stopping.set()


def _watch() -> None:
    global _observed
    while not _stopping.wait(TICK_SECONDS):
        try:
            before, _observed = _observed, {each.launch.id: _look(each) for each in running.listed()}
            if _waits(before) != _waits(_observed):
                pubsub.publish(Topic.AGENTS)
            elif before != _observed:
                pubsub.publish(Topic.SCREENS)
        except Exception:
            logger.exception("The launched programs could not be looked at")


def _waits(among: dict[str, Observation]) -> set[tuple[str, bool]]:
    return {(name, each.is_due) for name, each in among.items() if each.waits_since}


def _look(program: Running) -> Observation:
    launch, terminal, now = program.launch, program.terminal, timezone.now()
    seen = _observed.get(launch.id) or Observation(launch)
    if terminal.scrollback.total != seen.printed:
        start = max(0, terminal.scrollback.total - prompts.MAX_TAIL_BYTES)
        data, printed = terminal.printed_since(start)
        text = prompts.plain_text(data[-prompts.MAX_TAIL_BYTES :], is_cut=printed > prompts.MAX_TAIL_BYTES)
        seen = replace(seen, printed=printed, printed_at=now, tail=text)
    seen = replace(seen, activity=activity.of(launch.run))
    since = _idle_since(program, seen)
    waited = (now - since).total_seconds() if since else 0
    is_due = waited >= (ATTACHED_SECONDS if terminal.is_watched else QUIET_SECONDS)
    return replace(seen, waits_since=since if waited >= QUIET_SECONDS else None, is_due=is_due)


def _idle_since(program: Running, seen: Observation) -> datetime | None:
    draft, model = live.find(program.launch.draft_id), seen.activity
    if not program.launch.has_terminal or (draft and draft.frozen) or model.state is State.WAITING:
        return None
    # Full-screen programs and line editors switch bracketed paste on while they take input.
    takes_input = program.terminal.scrollback.is_on(BRACKETED_PASTE) or prompts.is_prompt(seen.tail)
    if model.state is State.ASKED or (takes_input and model.state in (State.FINISHED, State.FAILED)):
        return model.since
    if not takes_input:
        return None
    return max(seen.printed_at, model.since) + SILENT_STEP if model.state is State.WORKING else seen.printed_at
