"""Copies the files that a host is about to edit, so that the edit can be undone.

An undo makes the console write files, so this module reads the console's own disk and does not trust the hook's report
of it.
"""

from contextlib import suppress
from pathlib import Path

from agents.confine import changes, entries, floor, paths, tracking
from agents.confine.entries import Type
from agents.confine.sandbox import worktrees
from agents.confine.suspects import Suspects
from agents.errors import Problem
from agents.models import Action, Seat
from agents.policy.touches import Effect
from agents.states import Undo

MAX_FILE_BYTES = 50_000_000


def reaches(seat: Seat, root: str) -> bool:
    """Whether the folder is the seat's workspace on this machine, or a worktree of it."""
    if root == str(seat.workspace):
        return True
    return bool(seat.chosen_workspace) and worktrees.git_folder(Path(root)) == f"{seat.workspace}/.git"


def take(action: Action, root: str) -> None:
    """Keep the files that the host is about to change. Failing that it goes ahead, and no undo is offered."""
    targets = {touch["target"] for touch in action.touches if touch["effect"] == Effect.CHANGE}
    if targets and action.tool.startswith("files.") and reaches(action.seat, root):
        with suppress(Problem, OSError):
            if all(_may_keep(Suspects(Path(root), action.seat.folder, advised=True), target) for target in targets):
                changes.watch(action.folder, Path(root), sorted(targets))


def conclude(action: Action) -> Undo:
    with suppress(Problem, OSError):
        changes.adopt(action.folder)
    return Undo.POSSIBLE if changes.undoable(action.folder) else Undo.NONE


def _may_keep(suspects: Suspects, target: str) -> bool:
    root = suspects.workspace
    if paths.locate(root, target) != target:
        return False
    cleared, source = suspects.is_ordinary(target) or suspects.may_create(target), tracking.is_source(root, target)
    if floor.touch("files.edit", target, Effect.CHANGE, cleared=cleared, source=source).never:
        return False
    entry = entries.inspect(root, target)
    return entry is None or (entry.type is Type.FILE and entry.size <= MAX_FILE_BYTES)
