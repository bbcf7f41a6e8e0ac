"""A draft's base: the files and the commits against which its change is measured.

It is the workspace as the draft found it, moved on by each landing and update that stands. Such a step is written down
first, and stands only while its mark exists. The mark is part of the step's own change set, so a crash or an undo
moves the files and the base together.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.confine import entries, large_caches
from agents.confine.draft.blobs import Version
from agents.confine.draft.store import Store, decoded, read_json, write_json
from agents.confine.draft.walking import folders_of
from agents.confine.journal import Change
from vault.disk import write_durably

# Each line has some rows of one folder, so that the rows of a large workspace are never all unpacked at once.
MANIFEST = "manifest.jsonl"

# A file's inode and change time. Unlike its modification time, no command can set them back.
Stamp = tuple[int, int]
# A source file's path, the stamp of its copy, and the fields of its version.
Row = tuple[str, int, int, int, str, int, str, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_ctime_ns


@dataclass(frozen=True)
class Manifest:
    """The source files as they were copied into the draft."""

    versions: dict[str, Version]
    stamps: dict[str, Stamp]
    folders: set[str]


@dataclass(frozen=True)
class Base:
    manifest: Manifest
    # The paths that landings and updates have moved on, where None is absence.
    moved: dict[str, Version | None]
    # By the prefix of each repository's working tree.
    heads: dict[str, str]
    # Those that a landing was the last to move.
    landed: set[str]
    # The last commits that the draft got from the workspace. After a landing, a head may be one that it never had.
    given: dict[str, str]

    @property
    def head(self) -> str:
        return self.heads.get("", "")

    def version(self, path: str) -> Version | None:
        return self.moved[path] if path in self.moved else self.manifest.versions.get(path)

    def paths(self) -> set[str]:
        return self.manifest.versions.keys() | self.moved.keys()


def save_lines(store: Store, lines: Iterable[bytes]) -> None:
    write_durably(store.folder / MANIFEST, (line + b"\n" for line in lines))


def lines_of(store: Store) -> Iterator[bytes]:
    with open(store.folder / MANIFEST, "rb") as file:
        yield from file


def manifest_of(store: Store) -> Manifest:
    large_caches.note_use(_manifest.cache_clear)
    return _manifest(store.folder, store.origin.made_ns)


@lru_cache(maxsize=2)
def _manifest(folder: Path, made_ns: int) -> Manifest:
    versions, stamps, packs = {}, {}, dict[str, str]()
    for line in lines_of(Store(folder)):
        for path, inode, changed, mode, content, size, pack, start in decoded(line):
            versions[path] = Version(mode, content, size, packs.setdefault(pack, pack), start)
            stamps[path] = inode, changed
    return Manifest(versions, stamps, folders_of(versions))


def load(store: Store) -> Base:
    manifest, heads = manifest_of(store), store.origin.heads
    moved: dict[str, Version | None] = {}
    landed: set[str] = set()
    standing, given = _standing(store), store.origin.heads
    for name in standing:
        step = read_json(store.folder / "steps" / name)
        # An update took in what earlier landings had brought. Once one is undone, that is the draft's work again.
        for undone in set(step.get("builds_on", ())).difference(standing):
            landing = read_json(store.folder / "steps" / undone)
            step["files"] = {path: row for path, row in step["files"].items() if path not in landing["files"]}
            step["heads"] = {tree: head for tree, head in step["heads"].items() if tree not in landing["heads"]}
        moved |= {path: row and Version._make(row) for path, row in step["files"].items()}
        landed = landed | step["files"].keys() if step["is_landing"] else landed - step["files"].keys()
        heads |= step["heads"]
        given = given if step["is_landing"] else given | step["heads"]
    return Base(manifest, moved, heads, landed, given)


def add_step(store: Store, files: Mapping[str, Version | None], heads: dict[str, str], *, is_landing: bool) -> Change:
    """Write down a step, and return the change that makes it stand. The caller holds the draft's lock."""
    steps = store.folder / "steps"
    steps.mkdir(exist_ok=True)
    store.marks.mkdir(0o700, parents=True, exist_ok=True)
    name = f"{len(list(steps.glob('[0-9]*'))) + 1:08}"
    builds_on = [] if is_landing else _standing(store)
    write_json(steps / name, {"files": files, "heads": heads, "is_landing": is_landing, "builds_on": builds_on})
    return Change(store.marks, name, None, entries.file(b"", 0o600))


def _standing(store: Store) -> list[str]:
    return sorted(mark.name for mark in store.marks.glob("[0-9]*"))
