"""Checks, performs and reverses a list of changes to files, in an order that is safe to interrupt.

Each path is looked at again just before it is replaced or removed. The caller holds the locks and keeps the journal.
"""

import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agents import progress
from agents.confine import entries, in_use, moving, paths, syncing
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change, Journal, Phase, outside_new_folders
from agents.confine.projection import Projection, Stale


def verify(changes: Sequence[Change], files: Projection) -> None:
    """Raise `Stale` unless each path is as expected, has a folder to be in, and loses nothing by its change."""
    planned = {(change.root, change.path): change for change in changes}
    for change in progress.counted("comparing files", outside_new_folders(changes)):
        if files.inspect(change.root, change.path) != change.before:
            raise Stale(change.path)
        if is_folder(change.before) and not is_folder(change.after):
            for child in _children(change, files):
                if (change.root, child) not in planned:
                    raise Stale(child)
    for root, parent in _parents(changes) - planned.keys():
        if not is_folder(files.inspect(root, parent)):
            raise Stale(parent)


def _children(change: Change, files: Projection) -> list[str]:
    return [f"{change.path}/{name}" for name in files.names(change.root, change.path)]


def _expect(root: Path, path: str, entry: Entry | None) -> None:
    if entries.inspect(root, path) != entry:
        raise Stale(path)


def perform(changes: Sequence[Change], scratch: str, spare: Path | None = None) -> None:
    """New files may be moved out of the folder `spare`, in place of being copied."""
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
    left = moving.move_new_files(changes, spare) if spare else changes
    _put([(change, change.after) for change in left if change.after and not is_folder(change.after)], scratch)
    _remove([change for change in removals if change not in in_the_way])

    for change in reversed(outer_first):
        if change.after and is_folder(change.after):
            entries.set_folder_mode(change.root, change.path, change.after.mode)
    syncing.sync_folders(_parents(changes))


def _put(arrivals: Sequence[tuple[Change, Entry]], scratch: str) -> None:
    """Every file and link is on disk under a temporary name beside its target before the first takes its place."""
    files = []
    for number, (change, after) in enumerate(progress.counted("writing files", arrivals)):
        temporary = f"{paths.split(change.path)[0]}/{scratch}-{number}"
        if after.type is Type.LINK:
            entries.write_link(change.root, temporary, after.content)
        elif not entries.write_file(change.root, temporary, after, change.new_blocks()):
            raise Stale(f"The new content of {change.path}")
        elif after.mode & stat.S_IRUSR:
            files.append((change.root, temporary))
        else:
            entries.sync_file(change.root, temporary, after.mode)
    progress.begin("waiting for the disk")
    syncing.sync_files(files)
    for number, (change, _) in enumerate(progress.counted("putting files in place", arrivals)):
        # The operator's editor takes no lock, so look once more at the last moment.
        _expect(change.root, change.path, None if is_folder(change.before) else change.before)
        if change.after and in_use.keeps_inode(change):
            entries.sync_file(change.root, change.path, change.after.mode)
            entries.remove(change.root, f"{paths.split(change.path)[0]}/{scratch}-{number}")
        else:
            in_use.require_closed(change.root, change.path)
            entries.replace(change.root, change.path, f"{scratch}-{number}")


def _remove(changes: Sequence[Change]) -> None:
    for change in progress.counted("removing files", changes):
        if not is_folder(change.before):
            _expect(change.root, change.path, change.before)
            in_use.require_closed(change.root, change.path)
        entries.remove(change.root, change.path)


def take_back(record: Journal) -> tuple[list[str], list[str]]:
    """Reverse as much as was done. Return the paths restored, and those left alone since others have changed them."""
    remove_temporary_files(record)
    remaining, foreign = [], []
    for change in sparing_used_folders(record.reversal, Projection()):
        found = entries.inspect(change.root, change.path)
        if _left_by(change, found):
            remaining.append(replace(change, before=found))
        elif found != change.after:
            foreign.append(paths.printable(change.path))
    perform(remaining, record.scratch)
    record.enter(Phase.UNDONE)
    return sorted(paths.printable(change.path) for change in remaining), foreign


def remove_temporary_files(record: Journal) -> None:
    for root, parent in _parents([*record.reversal, *record.objects]):
        with suppress(FileNotFoundError, NotADirectoryError):
            for child in entries.children(root, parent):
                if child.startswith(f"{parent}/{record.scratch}"):
                    entries.remove(root, child)


def sparing_used_folders(reversal: Sequence[Change], files: Projection) -> list[Change]:
    """The reversal, but for removing the folders in which something else has since been put."""
    going = {(change.root, change.path) for change in reversal if change.after is None}
    folders = [change for change in reversal if change.after is None and is_folder(change.before)]
    for change in sorted(folders, key=_depth, reverse=True):
        if any((change.root, child) not in going for child in _children(change, files)):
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
