"""Works out the changes to files that move an update's refs and edit its reflogs, in either of git's two formats.

All other refs and log entries stay as they are.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from agents.confine import git_layout
from agents.confine.entries import is_folder
from agents.confine.git_updates import LogEdit, Update
from agents.confine.gitdb.interpret import rewritten
from agents.confine.gitdb.reftable import Ref
from agents.confine.gitdb.repository import TABLES, Repository
from agents.confine.journal import Change
from agents.confine.projection import Blocked, Projection

Values = Mapping[str, str | None]
Logs = Mapping[str, Sequence[str]]


def ref_changes(update: Update, repository: Repository) -> list[Change]:
    """A ref that other changes bring along, as a new worktree brings its HEAD, needs none."""
    values = {name: move.new for name, move in update.moves.items() if repository.refs.get(name) != move.new}
    refs = {name for name, value in (repository.refs | values).items() if value is not None}
    _require_room([name for name, move in update.moves.items() if move.old is None], refs)
    logs = {
        name: _edited(repository.log(name), edit) if git_layout.ref_of_log(name) in refs else []
        for name, edit in update.logs.items()
        if not update.is_whole(name)
    }
    if update.reftable:
        return list(_tables(repository, values, logs, update.peeled))
    return _files(repository, values, logs)


def _tables(repository: Repository, values: Values, logs: Logs, peeled: Mapping[str, str]) -> Iterator[Change]:
    refs = {git_layout.split(name): Ref(value, peeled.get(value or "", "")) for name, value in values.items()}
    entries = {git_layout.split(git_layout.ref_of_log(name)): lines for name, lines in logs.items()}
    for worktree, stack in repository.stacks.items():
        own_refs = {name: ref for (own, name), ref in refs.items() if own == worktree}
        own_logs = {name: lines for (own, name), lines in entries.items() if own == worktree}
        if own_refs or own_logs:
            name, table = stack.next_table(repository.id_bytes, own_refs, own_logs)
            yield rewritten(repository, f"{worktree}reftable/{name}", table)
            yield rewritten(repository, worktree + TABLES, _joined([*stack.tables, name]))


def _files(repository: Repository, values: Values, logs: Logs) -> list[Change]:
    contents = {name: _joined(lines) or None for name, lines in logs.items()}
    if unpacked := {name for name, value in values.items() if value is None and name in repository.packed}:
        # A line that begins with a caret belongs to the tag above it.
        rows = re.split(r"\n(?!\^)", repository.text("packed-refs"))
        contents["packed-refs"] = _joined(
            [row for row in rows if row and row.partition("\n")[0].partition(" ")[2] not in unpacked]
        )
    contents |= {name: None if value is None else _joined([value]) for name, value in values.items()}

    changes = (rewritten(repository, name, content) for name, content in contents.items())
    steps = {each.path: each for each in changes if each.after or (each.before and not is_folder(each.before))}
    for change in list(steps.values()):
        if is_folder(change.before):
            steps = {inner.path: inner for inner in _empty_folders(change, repository.files)} | steps
    for folder in missing_folders(list(steps.values()), repository.files.after(steps.values())):
        steps[folder.path] = replace(folder, before=steps[folder.path].before) if folder.path in steps else folder
    return list(steps.values())


def _joined(lines: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _require_room(created: Sequence[str], refs: Collection[str]) -> None:
    """No ref can be named like a folder of others, though packed ones would let it."""
    folders = {folder for name in refs for folder in _folders(name)} if created else set()
    for name in created:
        if name in folders or any(folder in refs for folder in _folders(name)):
            raise Blocked(name, "clashes with the name of another ref", "Rename or delete that one first.")


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _edited(lines: list[str], edit: LogEdit) -> list[str]:
    """Lines that others have added stay, and so does the absence of those that git has expired."""
    if not edit.removed:
        return [*lines, *edit.added]
    unseen, kept = Counter(edit.removed), []
    for line in reversed(lines):
        if unseen.get(line):
            unseen[line] -= 1
        else:
            kept.append(line)
    return [*(line for line in edit.added if not unseen.get(line)), *reversed(kept)]


def _empty_folders(change: Change, files: Projection) -> Iterator[Change]:
    """Git leaves empty folders where refs were, and a file may need their place."""
    unvisited = [change.path]
    while unvisited:
        folder = unvisited.pop()
        for path in (f"{folder}/{name}" for name in files.names(change.root, folder)):
            if is_folder(found := files.inspect(change.root, path)):
                unvisited.append(path)
                yield Change(change.root, path, found, None)


def missing_folders(changes: Sequence[Change], files: Projection) -> list[Change]:
    """Git removes and makes its folders as it needs them. A new one gets the mode of the one around it."""
    missing = []
    for root, folder in sorted({(each.root, up) for each in changes if each.after for up in _folders(each.path)}):
        if files.inspect(root, folder) is None:
            around = (files.inspect(root, str(parent)) for parent in PurePosixPath(folder).parents)
            missing.append(Change(root, folder, None, next(filter(is_folder, around), None)))
    return missing
