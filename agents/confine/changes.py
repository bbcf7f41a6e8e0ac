"""A change set is applied whole or not at all, only over what it expects, and can be taken back.

Undoing, rolling back a failure and recovering from a crash are one operation: the journal's reversal, performed on
the paths that still hold what the change set put there.
"""

import errno
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agents.confine import entries, in_use, journal, locks, paths
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.in_use import InUse
from agents.confine.journal import Change, Journal, Phase
from agents.errors import Conflict, Failed, Uncertain

# Syncs that wait together share their flushes of the disk.
SYNCS_AT_ONCE = 32


class Stale(OSError):
    """A path does not hold what a change expects."""

    def __init__(self, path: str) -> None:
        super().__init__(errno.ESTALE, f"{paths.printable(path)} has changed")


def apply(action_folder: Path, changes: Sequence[Change]) -> None:
    """Make all the changes, or raise `Failed` having made none.

    Files and links are written in the given order. Folders are made before them, and removals come after them.
    """
    if changes:
        with _locked(changes):
            apply_under_lock(action_folder, changes)


def apply_under_lock(action_folder: Path, changes: Sequence[Change]) -> None:
    """`apply`, for a caller that holds `locks.writing` already because it worked out the changes under it."""
    try:
        in_use.require_free(changes)
        _verify(changes)
        record = journal.begin(action_folder, changes)
    except OSError as error:
        raise _failed(error) from error
    try:
        _perform(changes, record.scratch)
        record.enter(Phase.APPLIED)
    except OSError as error:
        try:
            _take_back(record)
        except OSError:
            raise Uncertain("partly_applied", f"{_cause(error)}, and not all could be put back.") from error
        raise _failed(error) from error


def watch(action_folder: Path, root: Path, targets: Sequence[str]) -> None:
    """Keep what the paths hold, before another program changes them."""
    with locks.writing([root]):
        journal.begin(action_folder, [Change(root, path, entries.inspect(root, path), None) for path in targets])


def adopt(action_folder: Path) -> None:
    """Take what has become of the watched paths as a change set that was applied, and so can be undone."""
    if journal.phase(action_folder) is Phase.APPLYING and journal.amend(action_folder):
        journal.load(action_folder).enter(Phase.APPLIED)


def undoable(action_folder: Path) -> bool:
    return journal.phase(action_folder) in (Phase.APPLIED, Phase.UNDOING)


def undo(action_folder: Path) -> list[str]:
    """Restore every path and return them, or raise `Conflict` if any has changed since."""
    _require_undoable(action_folder)
    record = journal.load(action_folder)
    with _locked(record.reversal):
        # Another undo may have held the lock first.
        _require_undoable(action_folder)
        if journal.phase(action_folder) is Phase.APPLIED:
            try:
                in_use.require_free(record.reversal)
                _verify(_sparing_used_folders(record.reversal))
                record.enter(Phase.UNDOING)
            except InUse as error:
                raise Conflict("in_use", error.failure.message) from error
            except OSError as error:
                raise Conflict("changed", f"{_cause(error)} since this action, so nothing was undone.") from error
        try:
            restored, foreign = _take_back(record)
        except OSError as error:
            raise Conflict("partly_undone", f"{_cause(error)}. Put that right, then undo again.") from error
    if foreign:
        raise Conflict("partly_undone", f"{foreign[0]} changed during the undo and was left; the rest is restored.")
    return restored


def recover(action_folder: Path) -> bool | None:
    """Settle what a crash interrupted, and say whether the change set now stands.

    None means that it cannot be said: there is no journal, or someone has since changed one of its paths, which is
    then left as they have it. On a full disk it raises, to be called again once there is room.
    """
    phase = journal.phase(action_folder)
    if phase is None:
        return None
    if phase in (Phase.APPLIED, Phase.UNDONE):
        return phase is Phase.APPLIED
    record = journal.load(action_folder)
    with _locked(record.reversal):
        if phase is Phase.APPLYING:
            with suppress(OSError):
                # A rollback may have begun, and got no further than its first draft.
                _remove_drafts(record)
                _verify(record.reversal)
                record.enter(Phase.APPLIED)
                return True
        try:
            _, foreign = _take_back(record)
        except OSError as error:
            if lacks_room(error):
                raise
            return None
    return None if foreign else False


def lacks_room(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _require_undoable(action_folder: Path) -> None:
    if not undoable(action_folder):
        raise Conflict("not_undoable", "There is nothing to undo: it changed no file, or has been undone already.")


def _locked(changes: Sequence[Change]) -> AbstractContextManager[None]:
    return locks.writing(change.root for change in changes)


def _verify(changes: Sequence[Change]) -> None:
    """Raise `Stale` unless each path is as expected, has a folder to be in, and loses nothing by its change."""
    planned = {(change.root, change.path): change for change in changes}
    for change in changes:
        _expect(change.root, change.path, change.before)
        if is_folder(change.before) and not is_folder(change.after):
            for child in entries.children(change.root, change.path):
                if (change.root, child) not in planned:
                    raise Stale(child)
    for root, parent in _parents(changes) - planned.keys():
        if not is_folder(entries.inspect(root, parent)):
            raise Stale(parent)


def _expect(root: Path, path: str, entry: Entry | None) -> None:
    if entries.inspect(root, path) != entry:
        raise Stale(path)


def _perform(changes: Sequence[Change], scratch: str) -> None:
    outer_first = sorted(changes, key=_depth)
    # A folder stays open to its owner until all within it is done.
    for change in outer_first:
        if change.before and is_folder(change.before) and change.before.mode & 0o700 != 0o700:
            entries.set_folder_mode(change.root, change.path, change.before.mode | 0o700)

    swapped = {(change.root, change.path) for change in changes if _is_swap(change)}
    removals = [change for change in reversed(outer_first) if change.after is None or _is_swap(change)]
    in_the_way = {change for change in removals if swapped and _lies_in(change, swapped)}
    _remove([change for change in removals if change in in_the_way])
    for change in outer_first:
        if is_folder(change.after) and not is_folder(change.before):
            entries.make_folder(change.root, change.path)
    _put([(change, change.after) for change in changes if change.after and not is_folder(change.after)], scratch)
    _remove([change for change in removals if change not in in_the_way])

    for change in reversed(outer_first):
        if change.after and is_folder(change.after):
            entries.set_folder_mode(change.root, change.path, change.after.mode)
    _together(entries.sync_folder, _parents(changes))


def _put(arrivals: Sequence[tuple[Change, Entry]], scratch: str) -> None:
    """Every file and link is on disk as a draft beside its target before the first takes its place."""
    files = []
    for number, (change, after) in enumerate(arrivals):
        draft = f"{paths.split(change.path)[0]}/{scratch}-{number}"
        if after.type is Type.LINK:
            entries.write_link(change.root, draft, after.content)
        elif entries.write_file(change.root, draft, after, change.new_blocks()):
            files.append((change.root, draft, after))
        else:
            raise Stale(f"The new content of {change.path}")
    _together(entries.finish_file, files)
    for number, (change, _) in enumerate(arrivals):
        # The operator's editor takes no lock, so look once more at the last moment.
        _expect(change.root, change.path, None if is_folder(change.before) else change.before)
        if change.after and in_use.keeps_inode(change):
            entries.finish_file(change.root, change.path, replace(change.after, mtime_ns=None))
            entries.remove(change.root, f"{paths.split(change.path)[0]}/{scratch}-{number}")
        else:
            in_use.require_closed(change.root, change.path)
            entries.replace(change.root, change.path, f"{scratch}-{number}")


def _together(sync: Callable[..., None], calls: Iterable[tuple[Any, ...]]) -> None:
    with ThreadPoolExecutor(SYNCS_AT_ONCE, thread_name_prefix="sync") as pool:
        list(pool.map(lambda arguments: sync(*arguments), calls))


def _remove(changes: Sequence[Change]) -> None:
    for change in changes:
        if not is_folder(change.before):
            _expect(change.root, change.path, change.before)
            in_use.require_closed(change.root, change.path)
        entries.remove(change.root, change.path)


def _take_back(record: Journal) -> tuple[list[str], list[str]]:
    """Reverse as much as was done. Return the paths restored, and those left alone since others have changed them."""
    _remove_drafts(record)
    remaining, foreign = [], []
    for change in _sparing_used_folders(record.reversal):
        found = entries.inspect(change.root, change.path)
        if _left_by(change, found):
            remaining.append(replace(change, before=found))
        elif found != change.after:
            foreign.append(paths.printable(change.path))
    _perform(remaining, record.scratch)
    record.enter(Phase.UNDONE)
    return sorted(paths.printable(change.path) for change in remaining), foreign


def _remove_drafts(record: Journal) -> None:
    for root, parent in _parents(record.reversal):
        with suppress(FileNotFoundError, NotADirectoryError):
            for child in entries.children(root, parent):
                if child.startswith(f"{parent}/{record.scratch}"):
                    entries.remove(root, child)


def _sparing_used_folders(reversal: Sequence[Change]) -> list[Change]:
    """The reversal, but for removing the folders in which something else has since been put."""
    going = {(change.root, change.path) for change in reversal if change.after is None}
    folders = [change for change in reversal if change.after is None and is_folder(change.before)]
    for change in sorted(folders, key=_depth, reverse=True):
        with suppress(FileNotFoundError, NotADirectoryError):
            if any((change.root, child) not in going for child in entries.children(change.root, change.path)):
                going.remove((change.root, change.path))
    return [change for change in reversal if change.after or (change.root, change.path) in going]


def _left_by(change: Change, found: Entry | None) -> bool:
    """Whether the change, or its reversal, passes through this state on its way."""
    if is_folder(found):
        return is_folder(change.before) or is_folder(change.after)
    return found == change.before or (found is None and _is_swap(change))


def _is_swap(change: Change) -> bool:
    """Whether a folder takes the place of something else, or the reverse, which no single rename can do."""
    return bool(change.before and change.after) and is_folder(change.before) != is_folder(change.after)


def _lies_in(change: Change, places: set[tuple[Path, str]]) -> bool:
    path = change.path
    while path and (change.root, path) not in places:
        path = path.rpartition("/")[0]
    return bool(path)


def _depth(change: Change) -> int:
    return change.path.count("/")


def _parents(changes: Sequence[Change]) -> set[tuple[Path, str]]:
    return {(change.root, paths.split(change.path)[0]) for change in changes}


def _cause(error: OSError) -> str:
    return str(error.strerror) if isinstance(error, Stale | InUse) else f"A file could not be used ({error.strerror})"


def _failed(error: OSError) -> Failed:
    if isinstance(error, InUse):
        return error.failure
    if isinstance(error, Stale):
        return Failed("changed", f"{_cause(error)} meanwhile, so nothing was written. Look at it again, then retry.")
    return Failed("file_error", f"{_cause(error)}, so nothing was written.")
