"""Finds what has been done in a draft and to it: its latest commands, and its landings.

They come from the console's own records of actions, so an agent cannot make them look better than they were.
"""

from dataclasses import dataclass

from django.db.models import QuerySet

from agents.drafts import landings, live
from agents.drafts.models import Draft, DraftStatus
from agents.models import Action
from agents.states import Status

MAX_COMMANDS = 6
MAX_LANDINGS = 20
_EDITS = ("files.create", "files.edit", "files.move", "files.delete")


@dataclass(frozen=True)
class Command:
    action: Action
    line: str
    # "exit 0", "running" or the like.
    outcome: str
    exit_code: int | None


def commands(draft: Draft) -> list[Command]:
    """Newest first."""
    found = _actions(draft).filter(tool__in=("shell.run", "shell.start"))[:MAX_COMMANDS]
    return [Command(action, str(action.args.get("command", "")), *_outcome(draft, action)) for action in found]


def edits_after(draft: Draft, command: Command) -> int:
    """How many changes the file tools have made since, which that command cannot have checked."""
    return _actions(draft).filter(id__gt=command.action.id, tool__in=_EDITS, status=Status.SUCCEEDED).count()


def landed(draft: Draft) -> list[Action]:
    """The landings that succeeded, undone or not, newest first."""
    found = _actions(draft).filter(tool=landings.TOOL, status=Status.SUCCEEDED)[:MAX_LANDINGS]
    return [action for action in found if action.args.get("draft") == draft.id]


def _actions(draft: Draft) -> QuerySet[Action]:
    # The call that made the draft began before it, and ended after.
    found = Action.objects.filter(run__seat=draft.seat, run__name=draft.run_name, updated__gte=draft.created)
    if draft.status != DraftStatus.OPEN and draft.closed:
        found = found.filter(created__lte=draft.closed)
    return found.defer("exact_args", "sight", "touches", "preview").order_by("-id")


def _outcome(draft: Draft, action: Action) -> tuple[str, int | None]:
    result = action.result or {}
    if action.status != Status.SUCCEEDED:
        return action.status, None
    if result.get("timed_out"):
        return "timed out", result["exit_code"]
    code = result.get("exit_code")
    if "process" in result:
        running = live.find(draft.id)
        started = running.background.get(result["process"]) if running else None
        if started and started.running:
            return "running", None
        code = started.exit_code if started else None
    return ("ended", None) if code is None else (f"exit {code}", code)
