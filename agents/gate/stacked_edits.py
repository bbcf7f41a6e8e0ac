"""Decides whether a card is still true, which lets several approved edits to one file all apply.

A card is bound to its file's hash. An edit's card also holds for the file that other approved edits have made of that
one, if none of them touched its lines. Each step is matched by hash, so any other change to the file voids the card.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from agents.confine import locks
from agents.gate.evaluation import Evaluation
from agents.models import Action, Seat
from agents.states import Status
from agents.tools.files import edit
from agents.tools.splice import Splice


def takes_turns(action: Action) -> bool:
    """Whether it is an edit that was put to the operator, and that the gate carries out."""
    return action.tool == edit.TOOL.name and action.expires is not None and not action.advised


def turn(action: Action) -> AbstractContextManager[None]:
    """Held from reading the file until the outcome is stored, so that no such edit sees a change without its record."""
    if not takes_turns(action):
        return nullcontext()
    if action.seat.runner:
        # By the folders of the runner's seats, so that a slow runner holds up no others.
        action.seat.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return locks.writing(seat.folder for seat in Seat.objects.filter(runner=action.seat.runner))
    action.folder.parent.mkdir(mode=0o700, exist_ok=True)
    return locks.writing([action.folder.parent])


def is_as_shown(evaluated: Evaluation) -> bool:
    """Whether acting now would do just what the action's card shows."""
    action, now = evaluated.action, evaluated.resolution.splice
    if evaluated.digest == action.digest:
        return True
    if not (now and action.splice and (action.advised or takes_turns(action))):
        return False
    shown = Splice(**action.splice)
    steps = _approved_between(shown, now, action)
    if not steps:
        return False
    start = shown.start
    for step in steps:
        if (moved := shown.start_after(step, start)) is None:
            return False
        start = moved
    return now == replace(shown, before=now.before, after=now.after, start=start, end=start + shown.end - shown.start)


def _approved_between(shown: Splice, now: Splice, action: Action) -> list[Splice]:
    """The approved edits that lead from the file as it was shown to the file as it is, or none if they do not."""
    later = Action.objects.filter(splice__isnull=False, updated__gte=action.created).order_by("-updated")
    steps, version = [], now.before
    for status, advised, stored in later.values_list("status", "advised", "splice"):
        # A host reports an edit some time after it has made it. The hash shows whether it has.
        is_made = status == Status.SUCCEEDED or (advised and status == Status.RUNNING)
        if is_made and stored["after"] == version:
            steps.append(Splice(**stored))
            if (version := stored["before"]) == shown.before:
                return steps[::-1]
    return []
