"""Turns a change set and its meaning into the changes that the files need now, however git has stored them since.

A plan is only made while every fact that the change set depends on still holds. It never removes an object from a
repository that goes on existing.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agents.confine import git_layout
from agents.confine.entries import is_folder
from agents.confine.git_layout import Role
from agents.confine.git_updates import Update, owner
from agents.confine.gitdb.index import Index
from agents.confine.gitdb.reachability import Demand
from agents.confine.gitdb.ref_writing import missing_folders, ref_changes
from agents.confine.gitdb.repository import Fact, Repository
from agents.confine.journal import Change
from agents.confine.projection import Blocked, Projection, Stale, StaleRepository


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
    if "" not in update.whole and not (repository.exists() and repository.has_reftable == update.reftable):
        raise Stale(update.prefix.rstrip("/") or str(update.root))
    for premise in update.premises:
        fact = Fact[premise.fact]
        if repository.fact(fact, premise.subject) != premise.before:
            raise StaleRepository(fact.format(update.prefix + premise.subject))
    return repository


def plan(changes: Sequence[Change], updates: Sequence[Update], files: Projection) -> Plan:
    repositories = [require_premises(update, files) for update in updates]
    result = Plan()
    for change in changes:
        update = owner(change.root, change.path, updates)
        match update.role(change.path) if update else Role.PLAIN:
            case Role.PLAIN if update and _is_same_log(change, update, files):
                result.changes.append(replace(change, before=files.inspect(change.root, change.path)))
            case Role.FOLDER if change.before is None and is_folder(change.after):
                if not is_folder(files.inspect(change.root, change.path)):
                    result.changes.append(change)
            case Role.PLAIN | Role.FOLDER:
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
    result.objects.extend(missing_folders(result.objects, files))
    later = files.after([*result.objects, *result.changes])
    for update, before in zip(updates, repositories, strict=True):
        if "" in update.whole:
            result.updates.append(replace(update, earlier=before.gitlinks()))
            continue
        steps = ref_changes(update, replace(before, files=later))
        later.add(steps)
        result.changes.extend(steps)
        result.updates.append(replace(update, earlier=before.refs | before.gitlinks() if update.moves else {}))
        result.demands.append(_demand(update, before, replace(before, files=later)))
    return result


def _is_same_log(change: Change, update: Update, files: Projection) -> bool:
    """Whether it removes the reflog of a worktree that goes whole, and that has gained no entry."""
    name = change.path.removeprefix(update.prefix)
    if change.after or name not in update.logs:
        return False
    return set(Repository(files, update.root, update.prefix).log(name)) <= set(update.logs[name].removed)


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
                    raise Blocked(path, "was added later to a git folder that would be removed", "Move it away first.")
                yield Change(root, path, found, None)


def _demand(update: Update, before: Repository, after: Repository) -> Demand:
    wanted = {move.new for name, move in update.moves.items() if git_layout.is_ref(name)}
    for name, edit in update.logs.items():
        new_lines = set(edit.added).intersection(after.log(name)).difference(edit.removed)
        wanted.update(word for line in new_lines for word in line.split(" ")[:2])
    for name in (premise.subject for premise in update.premises if premise.fact == Fact.ENTRIES.name):
        wanted |= (after.index(name) or Index()).objects_beyond(before.index(name) or Index())
    return Demand(before, {name for name in wanted if name and git_layout.is_object_id(name)}, after.text("shallow"))
