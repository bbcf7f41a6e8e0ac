"""Applies and undoes change sets: whole or not at all, and only over what they expect.

Ordinary files are compared by their bytes, and a git repository by its meaning (see `gitdb`). Undoing, rolling back a
failure and recovering from a crash are one operation: the journal's reversal, performed on the paths that still hold
what the change set put there.
"""

import errno
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from agents.confine import entries, file_steps, in_use, journal, locks, paths
from agents.confine.git_updates import Update, owner
from agents.confine.gitdb import locking, planning, reachability
from agents.confine.gitdb.interpret import interpret_unchanged
from agents.confine.gitdb.planning import Plan
from agents.confine.gitdb.repository import Repository
from agents.confine.in_use import InUse
from agents.confine.journal import Change, Journal, Phase
from agents.confine.projection import Blocked, Projection, Stale, StaleRepository
from agents.errors import Conflict, Failed, Uncertain

_AGAIN = "Put that right, then undo again."


class NotUndone(Conflict):
    """An undo was refused, or broke off, at the action that has this folder."""

    def __init__(self, action_folder: Path, code: str, message: str) -> None:
        super().__init__(code, message)
        self.action_folder = action_folder


def apply(
    action_folder: Path, changes: Sequence[Change], updates: Sequence[Update] | None = None, spare: Path | None = None
) -> None:
    """Make all the changes, or raise `Failed` having made none but for adding git objects that nothing refers to.

    Files and links are written in the given order. Folders are made before them, and removals come after them.
    `changes` and `updates` are those of `gitdb.interpret.interpret`. Without `updates` the changes are interpreted now,
    which requires git's own files to be byte for byte as they expect. New files may be moved out of the folder `spare`.
    """
    if not changes:
        return
    with _locked(changes):
        try:
            if updates is None:
                meaning = interpret_unchanged(changes, Projection())
                changes, updates = meaning.changes, meaning.updates
            with locking.holding(action_folder, updates, changes):
                _carry_out(action_folder, planning.plan(changes, updates, Projection()), spare)
        except OSError as error:
            raise _failed(error) from error


def apply_under_lock(action_folder: Path, changes: Sequence[Change]) -> None:
    """`apply` for ordinary files, for a caller that worked out the changes under `locks.writing` and holds it."""
    _carry_out(action_folder, Plan(changes=list(changes)))


def _carry_out(action_folder: Path, plan: Plan, spare: Path | None = None) -> None:
    try:
        in_use.require_free(plan.changes)
        file_steps.verify(plan.changes, Projection().after(plan.objects))
        scratch = journal.begin(action_folder, plan.changes, plan.updates, plan.objects)
    except OSError as error:
        raise _failed(error) from error
    try:
        _add_objects(plan, scratch)
        file_steps.perform(plan.changes, scratch, spare)
        journal.enter(action_folder, Phase.APPLIED)
    except OSError as error:
        try:
            file_steps.take_back(journal.load(action_folder))
        except (OSError, Conflict):
            raise Uncertain("partly_applied", f"{_cause(error)}, and not all could be put back.") from error
        raise _failed(error) from error


def _add_objects(plan: Plan, scratch: str) -> None:
    if plan.objects:
        file_steps.perform(plan.objects, scratch)
    for demand in plan.demands:
        reachability.require_connected(demand)


def watch(action_folder: Path, root: Path, targets: Sequence[str]) -> None:
    """Keep what the paths hold, before another program changes them."""
    with locks.writing([root]):
        journal.begin(action_folder, [Change(root, path, entries.inspect(root, path), None) for path in targets])


def adopt(action_folder: Path) -> None:
    """Take what has become of the watched paths as a change set that was applied, and so can be undone."""
    if journal.phase(action_folder) is Phase.APPLYING and journal.amend(action_folder):
        journal.enter(action_folder, Phase.APPLIED)


def undoable(action_folder: Path) -> bool:
    return journal.phase(action_folder) in (Phase.APPLIED, Phase.UNDOING)


def undo(action_folder: Path) -> list[str]:
    """Restore every path and return them, or raise `Conflict` if anything that it depends on has changed since."""
    return undo_all([action_folder])[0]


def undo_all(
    action_folders: Sequence[Path], *, check_only: bool = False, may_be_restored: Collection[Path] = ()
) -> list[list[str]]:
    """Undo the actions in this order, and return the paths restored for each. If one is refused, none is undone.

    For the actions in `may_be_restored`, a file that is already as the undo would leave it does not count as changed.
    """
    roots = {change.root for folder in action_folders for change in _load(folder).reversal}
    with locks.writing(roots):
        # Another undo may have held the lock first.
        records = [_load(folder) for folder in action_folders]
        updates = [update for record in records for update in record.updates or ()]
        with _refusing(action_folders[0]), locking.holding(action_folders[0], updates, ()):
            plans = _plan_undo(records, may_be_restored)
            if check_only:
                return []
            return _perform_undo(records, plans)


def _load(action_folder: Path) -> Journal:
    with _refusing(action_folder):
        if not undoable(action_folder):
            raise Conflict("not_undoable", "There is nothing to undo: it changed no file, or has been undone already.")
        return journal.load(action_folder)


def _plan_undo(records: Sequence[Journal], may_be_restored: Collection[Path]) -> list[Sequence[Change]]:
    """Each is checked against what the ones before it will leave."""
    files, plans = Projection(), []
    own_objects = {change.root / change.path for record in records for change in record.objects}
    for record in records:
        with _refusing(record.folder.parent):
            is_begun = journal.phase(record.folder.parent) is Phase.UNDOING
            try:
                plans.append(record.reversal if is_begun else _checked_reversal(record, files, own_objects))
            except Stale:
                if record.folder.parent not in may_be_restored:
                    raise
                plans.append(_checked_reversal(_without_restored(record, files), files, own_objects))
        files.add(plans[-1])
    return plans


def _without_restored(record: Journal, files: Projection) -> Journal:
    """Git's own files stay in it, since they are compared by their meaning."""
    rest = [
        change
        for change in record.reversal
        if owner(change.root, change.path, record.updates or ())
        or files.inspect(change.root, change.path) != change.after
    ]
    return replace(record, reversal=rest)


def _checked_reversal(record: Journal, files: Projection, own_objects: set[Path]) -> list[Change]:
    if record.updates is None:
        meaning = interpret_unchanged(record.reversal, files)
        changes, updates = meaning.changes, meaning.updates
    else:
        changes, updates = list(record.reversal), [update.reversed() for update in record.updates]
    plan = planning.plan(changes, updates, files)
    undone = files.after(plan.changes)
    for update in updates:
        reachability.require_no_later_work(update, Repository(files, update.root, update.prefix), undone)
    plan = replace(plan, changes=[*plan.changes, *planning.leftovers(plan, files, own_objects)])
    reversal = file_steps.sparing_used_folders([*plan.objects, *plan.changes], files)
    in_use.require_free(reversal, files)
    file_steps.verify(reversal, files)
    _require_writable(reversal)
    for demand in plan.demands:
        reachability.require_connected(demand)
    return reversal


def _require_writable(changes: Sequence[Change]) -> None:
    planned = {(change.root, change.path) for change in changes}
    for root, folder in {(change.root, paths.split(change.path)[0]) for change in changes} - planned:
        if os.path.isdir(root / folder) and not os.access(root / folder, os.W_OK | os.X_OK):
            raise Blocked(f"The folder {folder}", "cannot be written to")


def _perform_undo(records: Sequence[Journal], plans: Sequence[Sequence[Change]]) -> list[list[str]]:
    untouched = {record.folder: record for record in records if journal.phase(record.folder.parent) is Phase.APPLIED}
    restored = []
    try:
        # All are marked first, so that a crash leaves all of them to be finished.
        begun = [
            each.begin_undo(plan) if each.folder in untouched else each
            for each, plan in zip(records, plans, strict=True)
        ]
        for record in begun:
            untouched.pop(record.folder, None)
            restored.append(_finish_undo(record))
    finally:
        for record in untouched.values():
            with suppress(OSError):
                record.enter(Phase.APPLIED)
    return restored


def _finish_undo(record: Journal) -> list[str]:
    try:
        restored, foreign = file_steps.take_back(record)
    except OSError as error:
        message = f"{_cause(error)}. {_AGAIN}"
        raise NotUndone(record.folder.parent, "partly_undone", message) from error
    if foreign:
        message = f"{foreign[0]} changed during the undo and was left; the rest is restored. Check it by hand."
        raise NotUndone(record.folder.parent, "partly_undone", message)
    return restored


@contextmanager
def _refusing(action_folder: Path) -> Iterator[None]:
    try:
        yield
    except NotUndone:
        raise
    except Conflict as refusal:
        raise NotUndone(action_folder, refusal.code, refusal.message) from refusal
    except InUse as error:
        raise NotUndone(action_folder, "in_use", error.failure.message) from error
    except OSError as error:
        raise NotUndone(action_folder, "changed", _refusal(error)) from error


def _refusal(error: OSError) -> str:
    if isinstance(error, Blocked):
        return f"{_cause(error)}, so nothing was undone. {error.advice or _AGAIN}"
    if not isinstance(error, Stale):
        return f"{_cause(error)}, so nothing was undone. Check the permissions and the free space, then undo again."
    if isinstance(error, StaleRepository):
        advice = "Otherwise put that back with git and undo again, or keep it and use `git revert` on any commits."
    else:
        advice = "Otherwise set your change aside and undo again, or keep it and reverse the action by hand."
    cause = f"{_cause(error)} since this action, so nothing was undone."
    return f"{cause} If a later action changed it, undo that one first. {advice}"


def recover(action_folder: Path) -> bool | None:
    """Settle what a crash interrupted, and say whether the change set now stands.

    None means that it cannot be said: there is no journal, or someone has since changed one of its paths, which is
    then left as they have it. On a full disk it raises, to be called again once there is room.
    """
    locking.release_after_crash(action_folder)
    phase = journal.phase(action_folder)
    if phase is None:
        return None
    if phase in (Phase.APPLIED, Phase.UNDONE):
        return phase is Phase.APPLIED
    record = journal.load(action_folder)
    with _locked(record.reversal):
        if phase is Phase.APPLYING:
            with suppress(OSError):
                # A rollback may have begun, and got no further than its first temporary file.
                file_steps.remove_temporary_files(record)
                added = [replace(change, before=change.after) for change in record.objects]
                file_steps.verify([*added, *record.reversal], Projection())
                record.enter(Phase.APPLIED)
                return True
        try:
            _, foreign = file_steps.take_back(record)
        except OSError as error:
            if lacks_room(error):
                raise
            return None
    return None if foreign else False


def lacks_room(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _locked(changes: Sequence[Change]) -> AbstractContextManager[None]:
    return locks.writing(change.root for change in changes)


def _cause(error: OSError) -> str:
    return str(error.strerror) if isinstance(error, Stale | InUse) else f"A file could not be used ({error.strerror})"


def _failed(error: OSError) -> Failed:
    if isinstance(error, InUse):
        return error.failure
    if isinstance(error, Blocked):
        return Failed("changed", f"{_cause(error)}, so nothing was applied. {error.advice}".rstrip())
    if isinstance(error, Stale):
        return Failed("changed", f"{_cause(error)} meanwhile, so nothing was written. Look at it again, then retry.")
    return Failed("file_error", f"{_cause(error)}, so nothing was written.")
