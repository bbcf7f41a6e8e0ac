"""Finds what changes to files mean to the git repositories that they lie in.

What would remove or alter an object is left out, and so is what only stores the same refs and entries another way.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from agents.confine import entries, git_layout
from agents.confine.entries import Type, is_folder
from agents.confine.git_layout import Role
from agents.confine.git_updates import LogEdit, Move, Premise, Update, role
from agents.confine.gitdb.repository import STASH_LOG, Fact, Repository
from agents.confine.journal import Change
from agents.confine.projection import Blocked, Projection, Stale

BY_MEANING = (Role.REF, Role.TABLE, Role.LOG, Role.INDEX)


@dataclass(frozen=True)
class Meaning:
    # The changes that count, in their order. Each ref that is written has one under its own name.
    changes: list[Change]
    updates: list[Update]
    # Whether any removal of objects, or other housekeeping, was left out.
    spared: bool


def interpret(changes: Sequence[Change], files: Projection) -> Meaning:
    """The meaning is the difference between `files` and `files` with the changes made."""
    later = files.after(changes)
    dropped: set[Change] = set()
    refs: list[Change] = []
    updates, spared = [], False
    for (root, prefix), own in _by_repository(changes, files, later).items():
        before, after = Repository(files, root, prefix), Repository(later, root, prefix)
        update = _update(own, before, after)
        if housekeeping := {update.role(change.path) for change in own if _is_housekeeping(change, update)}:
            # A fetch refreshes the commit graph in passing, and nobody misses that.
            spared = spared or Role.OBJECT in housekeeping or not update.premises
            if not update.premises:
                # With the old packs kept, those of a mere `git gc` would only store everything twice.
                dropped.update(change for change in own if change.path.startswith(f"{prefix}objects/pack/"))
        dropped.update(change for change in own if not _counts(change, update))
        dropped.update(_folders_for_caches(own, update))
        refs += _ref_changes(update, before)
        if update.premises or not dropped.issuperset(own):
            updates.append(update)
    return Meaning([*(change for change in changes if change not in dropped), *refs], updates, spared)


def interpret_unchanged(changes: Sequence[Change], files: Projection) -> Meaning:
    """`interpret`, for changes that were found earlier. Raises `Stale` unless git's files are as they were then."""
    meaning = interpret(changes, files)
    for change in changes:
        is_gits = role(change.root, change.path, meaning.updates) in BY_MEANING
        if is_gits and files.inspect(change.root, change.path) != change.before:
            raise Stale(change.path)
    return meaning


def _by_repository(
    changes: Sequence[Change], files: Projection, later: Projection
) -> dict[tuple[Path, str], list[Change]]:
    @cache
    def innermost(root: Path, folder: str) -> str | None:
        prefix = folder and f"{folder}/"
        found = any(Repository(each, root, prefix).exists() for each in (files, later))
        if found and not _is_test_data(root, prefix, files, later):
            return prefix
        return innermost(root, folder.rpartition("/")[0]) if folder else None

    grouped = defaultdict(list)
    for change in changes:
        if (prefix := innermost(change.root, change.path.rpartition("/")[0])) is not None:
            grouped[change.root, prefix].append(change)
    return grouped


def _is_test_data(root: Path, prefix: str, *versions: Projection) -> bool:
    """A bare repository that the workspace's own one tracks is source, which a checkout must reproduce exactly."""
    if not prefix or ".git" in prefix.split("/"):
        return False
    indexes = (Repository(files, root, ".git/").index("index") for files in versions)
    return any(index and index.tracks(f"{prefix}HEAD") for index in indexes)


def _update(changes: Sequence[Change], before: Repository, after: Repository) -> Update:
    named = {change.path.removeprefix(before.prefix): change for change in changes}
    is_replaced = (before.exists(), before.has_reftable) != (after.exists(), after.has_reftable)
    whole = [""] if is_replaced else sorted({*before.worktrees} ^ {*after.worktrees})
    update = Update(before.root, before.prefix, whole, before.has_reftable)
    roles = {name: update.role(change.path) for name, change in named.items()}
    for name, change in named.items():
        if roles[name] in BY_MEANING and change.after and change.after.type is Type.LINK:
            raise Blocked(change.path, "must not be a link")
    premises = [
        Premise(Fact.ENTRIES.name, name, old, new)
        for name in named
        if roles[name] is Role.INDEX
        and ((old := before.entries(name)) != (new := after.entries(name)) or update.is_whole(name))
    ]
    if "" in whole or not (premises or {Role.REF, Role.TABLE, Role.LOG, Role.PLAIN} & {*roles.values()}):
        return replace(update, premises=premises)
    moves = {
        name: Move(before.refs.get(name), after.refs.get(name))
        for name in sorted({name for name, _ in before.refs.items() ^ after.refs.items()})
    }
    stacks = [*before.stacks.items(), *after.stacks.items()] if Role.TABLE in roles.values() else []
    written = {git_layout.log_of(own + ref) for own, stack in stacks for ref in stack.logs if not update.is_whole(own)}
    written.update(name for name in named if git_layout.role_of(name) is Role.LOG and not update.reftable)
    edits = {name: _log_edit(before.log(name), after.log(name)) for name in sorted(written)}
    tags = (ref for own, stack in stacks for name, ref in stack.refs.items() if own + name in moves)
    peeled = {ref.value: ref.peeled for ref in tags if ref.value and ref.peeled}
    logs = {name: edit for name, edit in edits.items() if any(edit)}
    update = replace(update, moves=moves, logs=logs, premises=premises, peeled=peeled)
    facts = dict.fromkeys(_facts(update, before, after))
    premises += [Premise(fact.name, name, before.fact(fact, name), after.fact(fact, name)) for fact, name in facts]
    return update


def _log_edit(old: list[str], new: list[str]) -> LogEdit:
    return LogEdit([], new[len(old) :]) if new[: len(old)] == old else LogEdit(old, new)


def _facts(update: Update, before: Repository, after: Repository) -> Iterator[tuple[Fact, str]]:
    """An index, a HEAD and its branch only make sense together, so a change to one depends on the others."""
    refs = list(update.moves)
    staged = {premise.subject for premise in update.premises}
    for worktree in sorted({*before.worktrees, *after.worktrees}):
        own = sorted({f"{worktree}HEAD", before.branch(worktree), after.branch(worktree)} - {""})
        if f"{worktree}index" in staged or any(name in update.moves for name in own):
            refs += own
            yield Fact.OPERATION, f"{worktree}HEAD"
    for name in refs:
        yield Fact.VALUE, name
        if name.startswith("refs/heads/"):
            yield Fact.CHECKED_OUT, name
    if STASH_LOG in update.logs:
        yield Fact.STASHES, STASH_LOG


def _counts(change: Change, update: Update) -> bool:
    name = change.path.removeprefix(update.prefix)
    match update.role(change.path):
        case Role.OBJECT:
            return change.before is None and not is_folder(change.after)
        case Role.REF:
            return name == "packed-refs" and any(move.new is None for move in update.moves.values())
        case Role.TABLE:
            return bool(update.moves or update.logs)
        case Role.LOG:
            return name in update.logs
        case Role.INDEX:
            return any(premise.subject == name for premise in update.premises)
        case Role.LOCK:
            return change.after is None
        case other:
            return other is not Role.CACHE


def _folders_for_caches(changes: Sequence[Change], update: Update) -> Iterator[Change]:
    """A new folder that would hold only caches, as `git gc` makes `info` where it is missing."""
    roles = defaultdict(set)
    for change in changes:
        roles[change.path.rpartition("/")[0]].add(update.role(change.path))
    return (change for change in changes if change.before is None and roles[change.path] == {Role.CACHE})


def _is_housekeeping(change: Change, update: Update) -> bool:
    if is_folder(change.before or change.after):
        return False
    found = update.role(change.path)
    is_cache = found is Role.CACHE and not change.path.startswith(f"{update.prefix}lfs/")
    return is_cache or (found is Role.OBJECT and change.before is not None)


def _ref_changes(update: Update, before: Repository) -> Iterator[Change]:
    for name, move in update.moves.items():
        if not update.reftable and update.role(update.prefix + name) is Role.REF:
            change = rewritten(before, name, None if move.new is None else os.fsencode(f"{move.new}\n"))
            if change.before or change.after:
                yield change


def rewritten(repository: Repository, name: str, data: bytes | None) -> Change:
    """The change that gives one of git's files these bytes, or with None removes it."""
    found = repository.inspect(name)
    # A new file is shared as widely as the repository is.
    model = found if found and found.type is Type.FILE else repository.inspect("HEAD")
    after = None if data is None else entries.file(data, model.mode if model else 0o644)
    return Change(repository.root, repository.prefix + name, found, after, data or b"")
