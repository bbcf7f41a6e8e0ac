"""Turns a change set and its meaning into the changes that the files need now, however git has stored them since.

A plan is only made while every fact that the change set depends on still holds. It never removes an object from a
repository that goes on existing.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from agents.confine.entries import is_folder
from agents.confine.gitdb import layout
from agents.confine.gitdb.layout import Role
from agents.confine.gitdb.meaning import rewritten
from agents.confine.gitdb.reachability import Demand
from agents.confine.gitdb.repository import Fact, Repository
from agents.confine.gitdb.updates import LogEdit, Update, owner
from agents.confine.journal import Change
from agents.confine.projection import Blocked, Projection, Stale


@dataclass(frozen=True)
class Plan:
    # New objects and their folders. They are written first, and never taken back.
    objects: list[Change] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    # What must be in each repository, once the new objects are, for the changes to leave it whole.
    demands: list[Demand] = field(default_factory=list)


def require_premises(update: Update, files: Projection) -> Repository:
    repository = Repository(files, update.root, update.prefix)
    if "" not in update.whole and not repository.exists():
        raise Stale(update.prefix.rstrip("/") or str(update.root))
    for premise in update.premises:
        fact = Fact[premise.fact]
        if repository.fact(fact, premise.subject) != premise.before:
            raise Stale(fact.format(update.prefix + premise.subject))
    return repository


def plan(changes: Sequence[Change], updates: Sequence[Update], files: Projection) -> Plan:
    repositories = [require_premises(update, files) for update in updates]
    result = Plan()
    for change in changes:
        update = owner(change.root, change.path, updates)
        match update.role(change.path) if update else Role.PLAIN:
            case Role.PLAIN:
                result.changes.append(change)
            case Role.OBJECT if change.after and not is_folder(change.after):
                if files.inspect(change.root, change.path) is None:
                    result.objects.append(replace(change, before=None))
            case Role.INDEX:
                result.changes.append(replace(change, before=files.inspect(change.root, change.path)))
            case Role.MEMO | Role.LOCK as role if role is Role.MEMO or change.after is None:
                if files.inspect(change.root, change.path) == change.before:
                    result.changes.append(change)
    if not updates:
        return result
    result.objects.extend(_missing_folders(result.objects, files))
    later = files.after([*result.objects, *result.changes])
    for update, before in zip(updates, repositories, strict=True):
        if "" in update.whole:
            result.updates.append(update)
            continue
        steps = list(_steps(update, replace(before, files=later)))
        later.add(steps)
        result.changes.extend(steps)
        result.updates.append(replace(update, earlier=before.refs if update.moves else {}))
        result.demands.append(_demand(update, before, replace(before, files=later)))
    return result


def leftovers(planned: Plan, files: Projection, own_objects: Collection[Path]) -> Iterator[Change]:
    """What else must go for a git folder to be removed whole: empty folders, and the objects that are given.

    Anything more in it is somebody's later work, and raises `Blocked`.
    """
    going = {(change.root, change.path): change for change in planned.changes if change.after is None}
    unvisited = [
        place
        for place, change in going.items()
        if is_folder(change.before)
        and (update := owner(*place, planned.updates))
        and update.is_whole(change.path.removeprefix(update.prefix))
    ]
    while unvisited:
        root, folder = unvisited.pop()
        for path in (f"{folder}/{name}" for name in files.names(root, folder)):
            if (root, path) not in going:
                if is_folder(found := files.inspect(root, path)):
                    unvisited.append((root, path))
                elif root / path not in own_objects:
                    raise Blocked(path, "was added later to a git folder that would be removed")
                yield Change(root, path, found, None)


def _steps(update: Update, repository: Repository) -> Iterator[Change]:
    """Reflogs and then refs. A ref that the plain files bring along, as those of a reftable do, needs no step."""
    moves = {name: move.new for name, move in update.moves.items() if repository.refs.get(name) != move.new}
    refs = {name: value for name, value in (repository.refs | moves).items() if value is not None}
    _require_room([name for name, move in update.moves.items() if move.old is None], refs)
    texts: dict[str, str | None] = {}
    for name, edit in update.logs.items():
        lines = _edited(repository.lines(name), edit) if layout.ref_of_log(name) in refs else []
        texts[name] = "".join(f"{line}\n" for line in lines) or None
    if unpacked := {name for name, value in moves.items() if value is None and name in repository.packed}:
        rows = re.split(r"(?<=\n)(?!\^)", repository.text("packed-refs"))
        texts["packed-refs"] = "".join(row for row in rows if row.partition("\n")[0].partition(" ")[2] not in unpacked)
    texts |= {name: None if value is None else f"{value}\n" for name, value in moves.items()}

    changes = (rewritten(repository, name, text) for name, text in texts.items())
    steps = {
        change.path: change for change in changes if change.after or (change.before and not is_folder(change.before))
    }
    for change in list(steps.values()):
        if is_folder(change.before):
            steps = {inner.path: inner for inner in _empty_folders(change, repository.files)} | steps
    for folder in _missing_folders(list(steps.values()), repository.files.after(steps.values())):
        steps[folder.path] = replace(folder, before=steps[folder.path].before) if folder.path in steps else folder
    yield from steps.values()


def _require_room(created: Sequence[str], refs: Collection[str]) -> None:
    """No ref can be named like a folder of others, though packed ones would let it."""
    folders = {folder for name in refs for folder in _folders(name)} if created else set()
    for name in created:
        if name in folders or any(folder in refs for folder in _folders(name)):
            raise Blocked(name, "clashes with the name of another ref")


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _edited(lines: list[str], edit: LogEdit) -> list[str]:
    """Lines that others have added stay, and so does the absence of those that git has expired."""
    if not edit.removed:
        return [*lines, *edit.added]
    unseen, kept = dict.fromkeys(edit.removed, 0), []
    for line in edit.removed:
        unseen[line] += 1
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


def _missing_folders(changes: Sequence[Change], files: Projection) -> list[Change]:
    """Git removes and makes its folders as it needs them. A new one gets the mode of the one around it."""
    missing = []
    for root, folder in sorted({(each.root, up) for each in changes if each.after for up in _folders(each.path)}):
        if files.inspect(root, folder) is None:
            around = (files.inspect(root, str(parent)) for parent in PurePosixPath(folder).parents)
            missing.append(Change(root, folder, None, next(filter(is_folder, around), None)))
    return missing


def _demand(update: Update, before: Repository, after: Repository) -> Demand:
    wanted = {move.new for move in update.moves.values()}
    for name, edit in update.logs.items():
        new_lines = set(edit.added).intersection(after.lines(name)).difference(edit.removed)
        wanted.update(word for line in new_lines for word in line.split(" ")[:2])
    for name in (premise.subject for premise in update.premises if premise.fact == Fact.ENTRIES.name):
        old, new = before.index(name), after.index(name)
        wanted |= (new.objects() if new else set()) - (old.objects() if old else set())
    return Demand(before, {name for name in wanted if name and layout.is_object_id(name)}, after.text("shallow"))
