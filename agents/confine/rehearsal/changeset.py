"""Saves and loads a change set: the file changes that a rehearsed command would make.

It is stored beside the staged files, so it can still be approved after a restart.
"""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agents.confine import entries
from agents.confine import git_updates as git
from agents.confine.autorun import AutorunPaths
from agents.confine.entries import Entry, Type
from agents.confine.git_layout import Role
from agents.confine.gitdb import planning
from agents.confine.journal import Change, Stored, in_pieces, outside_new_folders
from agents.confine.projection import Projection, Stale
from agents.confine.rehearsal import identity
from agents.confine.sandbox.stage import upper_name
from agents.errors import Failed

FILE = "changes.json"
WORKSPACE_LAYER = "workspace"
GIT_LAYER = "git"


@dataclass(frozen=True)
class ChangeSet:
    workspace: Path
    # In the order for writing them.
    changes: Sequence[Change] = ()
    # Changed paths that git tracks, among those in build and dependency folders.
    tracked: frozenset[str] = frozenset()
    history: str = ""
    # A path that someone else changed while the command ran.
    conflict: str = ""
    # Those of the changed paths and the folders above them, when the command ended.
    inodes: Mapping[str, int] = field(default_factory=dict)
    # What the changes mean to git, or None if that was not recorded.
    updates: Sequence[git.Update] | None = ()
    # Whether the command's pruning, repacking or other housekeeping of git was left out.
    spared: bool = False
    # Changed paths with a credential file's name that hold no secret, and those that move between git's versions.
    ordinary: frozenset[str] = frozenset()
    committed: frozenset[str] = frozenset()
    # Whether the changes are only git's note of a push that passed the gate.
    records_push: bool = False

    @cached_property
    def autorun(self) -> AutorunPaths:
        return AutorunPaths(self.workspace)

    def name(self, change: Change) -> str:
        """The path as it is judged and shown. A linked worktree's main git folder goes by `.git`."""
        # Asked a dozen times for each change, and paths compare far more slowly than their texts.
        return change.path if str(change.root) == str(self.workspace) else f".git/{change.path}"

    def outdated(self) -> str:
        """A path, or a fact about a git repository, that is no longer as the command saw it, or ""."""
        if self.conflict:
            return self.conflict
        for update in self.updates or ():
            try:
                planning.require_premises(update, Projection())
            except OSError as error:
                return error.subject if isinstance(error, Stale) else str(update.root / update.prefix)
        for change in outside_new_folders(self.changes):
            if git.role(change.root, change.path, self.updates or ()) is not Role.PLAIN:
                continue
            try:
                if entries.inspect(change.root, change.path) == change.before:
                    continue
            except OSError:
                pass
            return self.name(change)
        return identity.replaced(self.inodes, self.workspace)


@dataclass(frozen=True)
class Saved:
    change_set: ChangeSet
    result: dict[str, Any]
    digest: str


def writing_order(name: str) -> tuple[int, str]:
    """Objects, then files, then the index, then refs: cut off anywhere, the repository names nothing that it lacks."""
    if ".git" not in (parts := name.split("/")):
        return 1, name
    return (0 if "objects" in parts else 2 if parts[-1] == "index" else 3), name


def save(stage: Path, change_set: ChangeSet, result: dict[str, Any]) -> None:
    rows = (
        [str(change.root), change.path, *(entry and [*vars(entry).values()] for entry in (change.before, change.after))]
        for change in change_set.changes
    )
    document = {
        "workspace": str(change_set.workspace),
        "tracked": sorted(change_set.tracked),
        "ordinary": sorted(change_set.ordinary),
        "committed": sorted(change_set.committed),
        "records_push": change_set.records_push,
        "history": change_set.history,
        "conflict": change_set.conflict,
        "inodes": change_set.inodes,
        "git": git.to_json(change_set.updates or ()),
        # The refs that were named from their meaning have no staged file.
        "texts": {
            number: os.fsdecode(change.source)
            for number, change in enumerate(change_set.changes)
            if isinstance(change.source, bytes) and change.after
        },
        "result": result,
    }
    with open(stage / FILE, "wb") as file:
        file.writelines(in_pieces(document, rows))


def load(stage: Path) -> Saved:
    try:
        document, digest = _read(stage / FILE)
    except (OSError, ValueError):
        raise Failed("changes_lost", "The command's staged changes are gone. Run the command again.") from None
    workspace = Path(document["workspace"])
    places = {root: Path(root) for root in {row[0] for row in document["changes"]}}
    uppers = {
        root: stage / upper_name(WORKSPACE_LAYER if place == workspace else GIT_LAYER) for root, place in places.items()
    }
    changes = document["changes"]
    # In place, so that each row's memory serves the next change.
    for number, (root, path, before, after) in enumerate(changes):
        changes[number] = Change(places[root], path, _entry(before), _entry(after), Stored(uppers[root], path))
    for number, text in document.get("texts", {}).items():
        changes[int(number)] = replace(changes[int(number)], source=os.fsencode(text))
    updates = git.from_json(document["git"]) if "git" in document else None
    tracked = frozenset(document["tracked"])
    inodes = document.get("inodes", {})
    change_set = ChangeSet(workspace, changes, tracked, document["history"], document["conflict"], inodes, updates)
    ordinary, committed = (frozenset(document.get(key, ())) for key in ("ordinary", "committed"))
    change_set = replace(
        change_set, ordinary=ordinary, committed=committed, records_push=document.get("records_push", False)
    )
    return Saved(change_set, document["result"], digest)


def _read(file: Path) -> tuple[dict[str, Any], str]:
    text = file.read_bytes().decode()
    digest = hashlib.sha256(text.encode()).hexdigest()
    return json.loads(text), digest


def _entry(row: list[Any] | None) -> Entry | None:
    return Entry(Type(row[0]), *row[1:]) if row else None
