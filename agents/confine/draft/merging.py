"""Merges changed files three ways with what a folder holds now, and works out the changes that would write the result.

Nothing is written here. Each change expects exactly the file that it was merged with.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from agents import progress
from agents.confine import entries
from agents.confine.draft import blobs, bounded
from agents.confine.draft.blobs import LINK, MAX_TEXT_BYTES, Pair, Version, same, version_of
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.walking import folders_of, parents
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change, Stored
from agents.confine.line_ends import line_end

_MARKER = re.compile(rb"^(?:<{7} workspace|>{7} draft)\r?$", re.MULTILINE)
# `git merge-file` exits with the number of conflicts, or with this for a binary file.
_BINARY = 255
_FOLDER = Entry(Type.FOLDER, 0o755)


class MergedText(NamedTuple):
    # None if the files are not text.
    data: bytes | None
    is_clean: bool


@dataclass
class Merge:
    changes: list[Change] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def merge_text(
    git: Plumbing, base: bytes | None, workspace: bytes | None, draft: bytes | None, *options: str
) -> MergedText:
    """`git` is a scratch repository. None stands for a file that is too large."""
    if base is None or workspace is None or draft is None:
        return MergedText(None, False)
    merged = _merge_lines(git, base, workspace, draft, options)
    # A side that has converted the line ends, as a checkout with `core.autocrlf` does, differs in every line.
    converted = [end for end in map(line_end, (workspace, draft)) if end and end != line_end(base)]
    if merged.is_clean or merged.data is None or not converted:
        return merged
    base, workspace, draft = (re.sub(rb"\r?\n", converted[0], data) for data in (base, workspace, draft))
    return _merge_lines(git, base, workspace, draft, options)


def _merge_lines(git: Plumbing, base: bytes, workspace: bytes, draft: bytes, options: Sequence[str]) -> MergedText:
    sides = {"workspace": workspace, "base": base, "draft": draft}
    for name, data in sides.items():
        (git.folder / name).write_bytes(data)
    ended = git.attempt("merge-file", "--stdout", *options, *sides, accepting=[*range(128), _BINARY])
    return MergedText(None if ended.returncode == _BINARY else ended.stdout, not ended.returncode)


def gains_markers(packs: Path, before: Version | None, new: bytes | None) -> bool:
    """Whether a conflict that was handed to the agent is still in this new version of a file."""
    if not new or b"<<<<<<< workspace" not in new:
        return False
    return len(_MARKER.findall(new)) > len(_MARKER.findall(blobs.read(packs, before) or b""))


def merge_files(
    git: Plumbing,
    packs: Path,
    root: Path,
    pairs: Mapping[str, Pair],
    *,
    marking: Collection[str] | None = None,
    moves: Mapping[str, str] | None = None,
) -> Merge:
    """The pairs are the draft's and `root` is the workspace, unless `marking` is given.

    Then it is the other way round, and a conflict in one of those paths is written into the file with markers.
    `moves` has the new path of each file that is to be renamed once it is merged.
    """
    merge = Merge()
    planned: dict[str, Change] = {}
    for path, pair in progress.counted("merging files", pairs.items()):
        try:
            change, is_clean = _merged(git, packs, Change(root, path, bounded.inspect(root, path), None), pair, marking)
        except OSError:
            change, is_clean = None, False
        if moves and path in moves:
            planned |= _moved(root, path, moves[path], change)
            path = moves[path]
        elif change:
            planned[path] = change
        if not is_clean:
            merge.conflicts.append(path)
    merge.changes, blocked = with_folders(root, planned)
    merge.conflicts = sorted({*merge.conflicts, *blocked})
    return merge


def _moved(root: Path, path: str, target: str, change: Change | None) -> dict[str, Change]:
    found = change.before if change else bounded.inspect(root, path)
    result = change or Change(root, path, found, found, Stored(root, path))
    return {target: replace(result, path=target, before=None), path: Change(root, path, found, None)}


def _merged(
    git: Plumbing, packs: Path, change: Change, pair: Pair, marking: Collection[str] | None
) -> tuple[Change | None, bool]:
    (before, after), found = pair, change.before
    now = version_of(found)
    if found and found.type is Type.SPECIAL:
        return None, False
    if same(now, after):
        return None, True
    if same(now, before):
        source = blobs.source_of(packs, after) if after else b""
        return replace(change, after=after and after.entry(found), source=source), True
    if not (now and after) or LINK in (now.mode, after.mode, before and before.mode):
        return None, False
    mode = now.mode if before and before.mode == after.mode else after.mode
    if after.content == now.content or (before and after.content == before.content):
        result, source = now._replace(mode=mode), Stored(change.root, change.path)
        return (None if mode == now.mode else replace(change, after=result.entry(found), source=source)), True
    if before and now.content == before.content:
        return replace(change, after=after._replace(mode=mode).entry(found), source=blobs.source_of(packs, after)), True
    sides = [b"".join(change.old_blocks()) if now.size <= MAX_TEXT_BYTES else None, blobs.read(packs, after)]
    data, is_clean = merge_text(git, blobs.read(packs, before), *(sides if marking is None else reversed(sides)))
    if data is None or not (is_clean or change.path in (marking or ())):
        return None, False
    written = entries.file(data, 0)
    result = Version(mode, written.content, written.size)
    return (None if same(result, now) else replace(change, after=result.entry(found), source=data)), is_clean


def with_folders(root: Path, files: Mapping[str, Change]) -> tuple[list[Change], list[str]]:
    """Add the folders that new files need, and remove those that lose their last file, as git does.

    Also returns the paths that cannot be written since something else is in their way.
    """
    planned = dict(files)
    arriving = [path for path, change in files.items() if change.after]
    needed = folders_of(arriving)
    found = {folder: bounded.inspect(root, folder) for folder in folders_of(files)}
    gone = {path for path, change in files.items() if change.after is None}
    for folder in sorted(folders_of(gone) - needed, reverse=True):
        if is_folder(found[folder]) and gone.issuperset(entries.children(root, folder)):
            gone.add(folder)
            planned.setdefault(folder, Change(root, folder, found[folder], None))
    blocked = []
    for path in arriving:
        in_the_way = [each for each in parents(path) if found[each] and not is_folder(found[each])]
        if is_folder(files[path].before) and entries.children(root, path):
            in_the_way.append(path)
        if not gone.issuperset(in_the_way):
            blocked.append(path)
            del planned[path]
    for folder in folders_of(path for path in arriving if path in planned):
        if not is_folder(found[folder]):
            planned[folder] = Change(root, folder, found[folder], _FOLDER)
    return [planned[path] for path in sorted(planned)], blocked
