"""Drops the changes that a command makes by only reading a file that it opened for writing.

The overlay copies such a file, and the copy falls behind if another program is writing the real one. SQLite also folds
its log into the copy and deletes the log. A write is never dropped without a note that says so.
"""

import io
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from agents.confine import in_use, paths
from agents.confine.entries import Type
from agents.confine.journal import Change, Stored
from agents.confine.rehearsal import sqlite_files

# The overlay marks what it copied, as opposed to what the command made.
COPIED = "user.overlay.origin"
LOG = "-wal"


class Use(Enum):
    READ = auto()
    WRITTEN = auto()
    # The copy is the database as of an earlier commit. A reader leaves that, and so could a rare write.
    BEHIND = auto()
    # The real file has moved on so far that the copy cannot be compared with it.
    UNKNOWN = auto()


def without_reads(
    changes: Sequence[Change], started: int, is_hidden: Callable[[Change], bool]
) -> tuple[list[Change], list[str]]:
    """The other changes, and notes for the agent. `changes` must still hold the files that were only copied."""
    families: dict[tuple[Path, str], dict[str, Change]] = defaultdict(dict)
    kept: list[Change] = []
    with_sidecars = {in_use.main_file(change.path) for change in changes if change.path.endswith(in_use.SIDECARS)}
    for change in changes:
        if change.before or change.path in with_sidecars or change.path.endswith(in_use.SIDECARS):
            families[change.root, in_use.main_file(change.path)][change.path] = change
        else:
            kept.append(change)
    unknown: list[Change] = []
    notes = []
    for (root, path), family in families.items():
        use = Use.WRITTEN
        with suppress(OSError):
            use = _use(root, path, family, started)
        # Otherwise a command could tell a right guess at a hidden file from a wrong one.
        if use is not Use.WRITTEN and any(map(is_hidden, family.values())):
            use = Use.WRITTEN
        if use in (Use.BEHIND, Use.UNKNOWN) and (holder := in_use.writer_of(root, path)):
            unknown += family.values() if use is Use.UNKNOWN else ()
            notes.append(f"{path} is being written by {holder}. If the command wrote to it too, that was discarded.")
        elif use is not Use.READ:
            kept += family.values()
    # Other changes may depend on a write, so they are refused with it.
    if unknown and any(change.before != change.after for change in kept):
        return kept + unknown, []
    return kept, notes


def _use(root: Path, path: str, family: dict[str, Change], started: int) -> Use:
    main = family.get(path)
    if all(change.before == change.after for change in family.values()):
        return Use.WRITTEN
    if any(entry and entry.type is not Type.FILE for each in family.values() for entry in (each.before, each.after)):
        return Use.WRITTEN
    if any(each.before and each.after and each.before.mode != each.after.mode for each in family.values()):
        return Use.WRITTEN
    if main and not (main.before and main.after and COPIED in os.listxattr(_copy(main))):
        return Use.WRITTEN
    with _open(root, path) as real:
        if real.read(len(sqlite_files.MAGIC)) == sqlite_files.MAGIC:
            return _use_of_database(root, path, family, started)
    return _use_of_file(main) if main and len(family) == 1 and _changed(root, path, started) else Use.WRITTEN


def _use_of_database(root: Path, path: str, family: dict[str, Change], started: int) -> Use:
    if (journal := family.get(f"{path}-journal")) and journal.after and journal.after.size:
        return Use.WRITTEN
    # A reader removes a sidecar only after it has opened the database for writing.
    if f"{path}.wal" in family or (path not in family and not all(change.after for change in family.values())):
        return Use.WRITTEN
    with _as_left(root, path, family) as database, _as_left(root, path + LOG, family) as log:
        left = sqlite_files.contents(sqlite_files.commits(database, log))
    with _open(root, path) as database, _open(root, path + LOG) as log:
        matches = list(sqlite_files.matches(left, sqlite_files.commits(database, log)))
    if matches and matches[-1]:
        return Use.READ
    if any(matches) and _changed(root, path + LOG, started):
        return Use.BEHIND
    return Use.UNKNOWN if _changed(root, path, started) else Use.WRITTEN


def _use_of_file(change: Change) -> Use:
    copy = os.lstat(_copy(change))
    # A write sets both times alike, whereas a copy keeps the real file's time of modification.
    unwritten = copy.st_mtime_ns != copy.st_ctime_ns
    grown = copy.st_size > 0 and _is_start_of(change.new_blocks(), change)
    if unwritten and grown:
        return Use.READ
    return Use.UNKNOWN if unwritten or grown else Use.WRITTEN


def _is_start_of(blocks: Iterator[bytes], change: Change) -> bool:
    with _open(change.root, change.path) as real:
        return all(real.read(len(block)) == block for block in blocks)


def _changed(root: Path, path: str, started: int) -> bool:
    return os.path.lexists(root / path) and os.lstat(root / path).st_ctime_ns > started


def _copy(change: Change) -> Path:
    assert isinstance(change.source, Stored)
    return change.source.root / change.source.path


def _as_left(root: Path, path: str, family: dict[str, Change]) -> BinaryIO:
    """The file as the command left it."""
    if (change := family.get(path)) is None:
        return _open(root, path)
    assert isinstance(change.source, Stored)
    return _open(change.source.root, path) if change.after else io.BytesIO()


def _open(root: Path, path: str) -> BinaryIO:
    """A missing file reads as empty."""
    try:
        return open(paths.open_file(root, path), "rb")
    except FileNotFoundError:
        return io.BytesIO()
