"""Says what a launched agent is doing now, and whether it has finished its turn or asked something.

It is worked out from the run's transcript, its cards and its calls under way, and costs no query until one of them
changes. `Topic.RUNS` or `Topic.APPROVALS` is published then.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from itertools import count
from typing import Any

from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Notice, Topic
from agents.crews.call_text import one_line
from agents.crews.models import Message, Role
from agents.model_calls import tool_calls
from agents.model_calls.formats.base import as_text
from agents.models import Run
from agents.states import Status

MAX_DOING_LENGTH = 200
# How far back an unanswered call is looked for.
MAX_OPEN_CALLS = 20
MAX_REMEMBERED = 256

# The tools with which the known programs put a question to their user, and those with which they wait for a sub-agent.
_ASKING = frozenset(["AskUserQuestion", "ExitPlanMode", "request_user_input", "ask_user", "exit_plan_mode", "question"])
_DELEGATING = ("Task", "Agent", "task", "codebase_investigator", "invoke_agent", "wait_agent")
_QUESTION = re.compile(r"[?？][*_`\"')\]]*(\s|$)")

# By run and call: when each model call that is under way began.
_under_way: dict[str, dict[str, datetime]] = {}
# By run, and under "" for all of them: the number of the last change.
_changed: dict[str, int] = {}
_numbers = count(1)


class State(StrEnum):
    STARTING = "starting"  # it has made no model call yet
    WORKING = "working"
    WAITING = "waiting"  # for a card
    ASKED = "asked"
    FINISHED = "finished"  # its turn, and the program waits for more
    FAILED = "failed"  # the provider turned its call away, and trying again will not help
    ENDED = "ended"


@dataclass(frozen=True)
class Activity:
    state: State
    # One redacted line: the tool call, the card, the question or the last words.
    doing: str
    # It is the same for as long as the state is, so a notification can be sent once for each.
    since: datetime


def of(run: Run) -> Activity:
    if run.ended:
        return Activity(State.ENDED, "", run.ended)
    return _as_of(run, max(_changed.get(run.id, 0), _changed.get("", 0)))


@lru_cache(MAX_REMEMBERED)
def _as_of(run: Run, change: int) -> Activity:
    if card := run.actions.filter(status=Status.PENDING).only("preview", "updated").order_by("id").first():
        return Activity(State.WAITING, _line(card.summary), card.updated)
    if began := list(_under_way.get(run.id, {}).values()):
        return Activity(State.WORKING, "Thinking", min(began))
    messages = Message.objects.filter(conversation=run.id).order_by("-id")
    last = messages.exclude(role__in=(Role.PROGRAM, Role.INSTRUCTIONS)).exclude(role=Role.NOTE, failed=False).first()
    if last is None:
        return Activity(State.WORKING if messages.exists() else State.STARTING, "", run.started)
    if last.role == Role.NOTE:
        return Activity(State.FAILED, _line(last.text or ""), last.created)
    reply = last if last.role == Role.MODEL else messages.filter(role=Role.MODEL).first()
    if reply is None or last.role == Role.OPERATOR:
        return Activity(State.WORKING, "", last.created)
    unanswered = list(messages.filter(text=None)[:MAX_OPEN_CALLS])
    current = [call for call in reversed(unanswered) if call.id > reply.id]
    if question := next((call for call in current if call.tool in _ASKING), None):
        return Activity(State.ASKED, _line(_question_in(question.args)), question.created)
    # A sub-agent's last reply does not end the turn of the agent that waits for it.
    if working := current or [call for call in unanswered if call.tool in _DELEGATING]:
        return Activity(State.WORKING, tool_calls.headline(working[0].tool, working[0].args), working[0].created)
    if not (reply.native or {}).get("ends_turn"):
        return Activity(State.WORKING, "", last.created)
    words = reply.text or ""
    ending = words.rstrip().rpartition("\n\n")[2]
    if _QUESTION.search(ending):
        return Activity(State.ASKED, _line(ending), reply.created)
    return Activity(State.FINISHED, _line(words), reply.created)


def begin_call(run_id: str, call_id: str) -> bool:
    """Returns whether it is the run's only one."""
    calls = _under_way.setdefault(run_id, {})
    calls[call_id] = timezone.now()
    note_change(run_id)
    return len(calls) == 1


def end_call(run_id: str, call_id: str) -> None:
    if _under_way.get(run_id, {}).pop(call_id, None):
        note_change(run_id)


def note_change(run_id: str) -> None:
    _changed[run_id] = next(_numbers)
    pubsub.publish(Topic.RUNS, run=run_id)


def _on_notice(notice: Notice) -> None:
    # A new secret may be in a line that was remembered.
    if notice.topic in (Topic.APPROVALS, Topic.VAULT):
        _changed[notice.action.run_id if notice.action else ""] = next(_numbers)


def _question_in(args: Any) -> str:
    questions = args.get("questions") if isinstance(args, dict) else None
    first = questions[0] if isinstance(questions, list) and questions else args
    return as_text(first.get("question") or first.get("plan")) if isinstance(first, dict) else as_text(first)


def _line(text: str) -> str:
    return one_line(text, MAX_DOING_LENGTH)


pubsub.listeners.append(_on_notice)
