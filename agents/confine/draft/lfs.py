"""Finds the Git LFS objects that a draft's commits point to, so that they land with those commits.

An object is named by its SHA-256, which is checked as it is written. Git LFS itself never runs outside the sandbox.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from agents.confine.draft.blobs import MAX_TEXT_BYTES, Version
from agents.confine.draft.history import SUBMODULE, Edit
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.store import Store, git_prefix
from agents.confine.journal import Stored

OBJECTS = "lfs/objects"
MAX_POINTER_BYTES = 1024

_VERSION = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(rb"%b(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d{1,18})\n" % re.escape(_VERSION))


class Pointer(NamedTuple):
    oid: str
    size: int

    @classmethod
    def to(cls, version: Version) -> "Pointer":
        return cls(version.content, version.size)

    @classmethod
    def parse(cls, data: bytes) -> "Pointer | None":
        found = _POINTER.fullmatch(data)
        return cls(found[1].decode(), int(found[2])) if found else None

    @property
    def text(self) -> bytes:
        return _VERSION + f"oid sha256:{self.oid}\nsize {self.size}\n".encode()

    @property
    def path(self) -> str:
        """Of its object, within a git folder."""
        return f"{OBJECTS}/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


def objects(store: Store, edits: Iterable[Edit], tree: str) -> dict[Pointer, Stored]:
    """Those that the edits point to and that were made in the draft. The others came from the workspace."""
    if not has_objects(store, tree):
        return {}
    names = {edit.new.name for edit in edits if edit.new and edit.new.mode != SUBMODULE}
    return made_in_draft(store, pointers(store.git, names), tree)


def has_objects(store: Store, tree: str) -> bool:
    return os.path.lexists(store.git_folder(tree) + OBJECTS)


def pointers(git: Plumbing, names: Iterable[str]) -> Iterator[Pointer]:
    """Those among these git objects."""
    small = git.contents(name for name, size in git.sizes(names).items() if size < MAX_POINTER_BYTES)
    return filter(None, (Pointer.parse(data) for _, data in small))


def made_in_draft(store: Store, wanted: Iterable[Pointer], tree: str) -> dict[Pointer, Stored]:
    return {pointer: source for pointer in wanted for source in _sources(store, pointer, [tree])}


def resolved(store: Store, data: bytes) -> bytes:
    """A blob's bytes, or for a pointer those of its object, unless that is too large to search."""
    if (pointer := Pointer.parse(data)) and pointer.size <= MAX_TEXT_BYTES:
        for source in _sources(store, pointer, store.origin.heads):
            with suppress(OSError):
                return b"".join(source.blocks(pointer.size))
    return data


def _sources(store: Store, pointer: Pointer, trees: Iterable[str]) -> Iterator[Stored]:
    places = (git_prefix(store.upper, tree) + pointer.path for tree in trees)
    return (Stored(store.upper, place) for place in places if os.path.lexists(store.upper / place))
