"""Finds the submodules that the agent has removed or moved, and says what a landing needs then.

A landing never does the same to the operator's checkout, whose folder also holds its repository, ignored files and
dependencies. The operator does that with git, and the rest of the draft can then land.
"""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from agents.confine.draft import blobs
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import Version, same
from agents.confine.draft.history import SUBMODULE, Edit
from agents.confine.draft.revisions import Revision
from agents.confine.draft.scanning import Scan
from agents.confine.draft.store import Store
from agents.confine.draft.walking import folders_of, lies_in, tree_of
from agents.confine.paths import printable
from agents.confine.sandbox import gitconfig
from agents.errors import Conflict


@dataclass(frozen=True)
class Departure:
    # The prefix of the repository around the submodule.
    outer: str
    path: str
    # Where the draft's `.gitmodules` has it, or "". That is `path` if only its checkout is gone.
    new_path: str

    @property
    def is_move(self) -> bool:
        return self.new_path not in ("", self.path)

    def require_unchanged(self, store: Store, current: Base, revision: Revision, total: list[Edit]) -> None:
        """What the agent has done in a moved submodule cannot be merged, and its commits there do not land."""
        if not self.is_move:
            return
        known = {current.heads[f"{self.path}/"], *(old.name for path, old, _ in total if old and path == self.path)}
        is_changed = any(new and path == self.new_path and new.name not in known for path, _, new in total)
        for path, pair in revision.files.items():
            if path.startswith(f"{self.new_path}/"):
                is_changed |= not same(pair.after, current.version(self.path + path.removeprefix(self.new_path)))
            elif path.startswith(f"{self.path}/"):
                is_changed |= not os.path.lexists(f"{store.upper}/{self.new_path}{path.removeprefix(self.path)}")
        if is_changed:
            cause = f"The draft both changes the submodule {self.path} and moves it to {self.new_path}"
            advice = "Have the agent move it back with `git mv` and commit that. Land the draft, and then move it."
            raise Conflict("submodule_moved", printable(f"{cause}, so nothing landed. {advice}"))

    def require_committed(self, total: Iterable[Edit]) -> None:
        if not any(edit.path == self.path and not (edit.new and edit.new.mode == SUBMODULE) for edit in total):
            cause = f"The submodule {printable(self.path)} is gone from the draft but not from its commits"
            raise Conflict("uncommittable", f"{cause}. Have the agent commit that, or land the draft as it is.")

    def refusal(self) -> Conflict:
        git = ["git", *(("-C", self.outer[:-1]) if self.outer else ())]
        old, new = (each.removeprefix(self.outer) for each in (self.path, self.new_path))
        words = ("mv", "--", old, new) if self.is_move else (*(("submodule", "deinit") if new else ("rm",)), "--", old)
        command = shlex.join([*git, *words])
        if self.is_move and "/" in new:
            command = f"{shlex.join(['mkdir', '-p', '--', os.path.dirname(self.new_path)])} && {command}"
        deed = f"moves the submodule {self.path} to {self.new_path}" if self.is_move else ""
        cause = f"The draft {deed or f'removes the submodule {self.path}'}, and a landing leaves your checkout to you."
        advice = f"Run `{command}` in the workspace, and then land the draft."
        return Conflict("submodule_gone", printable(f"{cause} {advice}"))


def find(store: Store, current: Base, revision: Revision) -> list[Departure]:
    """Those whose files the revision deletes, less any that lie inside another."""
    origin = store.origin
    emptied = origin.inner and folders_of(path for path, pair in revision.files.items() if not pair.after)
    found: dict[str, Departure] = {}
    for tree in sorted(filter(origin.is_submodule, origin.inner)):
        path = tree[:-1]
        if path not in emptied or lies_in(path, found) or os.path.lexists(f"{store.upper}/{tree}.git"):
            continue
        outer = tree_of(path, origin.inner)
        # The agent may have made ordinary files of it.
        if not Scan(store, current).tracks_within(path):
            listing = f"{outer}.gitmodules"
            pair = revision.files.get(listing) or [current.version(listing)] * 2
            before, after = (_paths(store, outer, side) for side in pair)
            name = next((name for name, value in before.items() if value == path), "")
            found[path] = Departure(outer, path, after.get(name, ""))
    return list(found.values())


def holds(departures: Iterable[Departure], tree: str) -> bool:
    """Whether the repository with this prefix is one of them, or lies in one."""
    return any(tree.startswith(f"{each.path}/") for each in departures)


def without_moved_files(revision: Revision, departures: Iterable[Departure]) -> Revision:
    """A revision lists a moved submodule's files as new ones, which the repository around it must not get."""
    places = {each.new_path for each in departures if each.is_move}
    return replace(revision, files={path: pair for path, pair in revision.files.items() if not lies_in(path, places)})


def _paths(store: Store, outer: str, listing: Version | None) -> dict[str, str]:
    """The path in the workspace of each submodule, by the key that names it."""
    with suppress(ValueError):
        settings = gitconfig.parse(os.fsdecode(blobs.read(store.blobs, listing) or b""))
        paths = {key: value for key, value in settings if value and key.endswith(".path")}
        return {key: outer + path for key, path in paths.items() if {"", ".", "..", ".git"}.isdisjoint(path.split("/"))}
    return {}
