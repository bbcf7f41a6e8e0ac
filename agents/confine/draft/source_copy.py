"""Copies a snapshot's files into a new draft, and records them as its base.

Each file is read once, so the copy, its hash and the contents that are kept for diffs always agree.
"""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agents import progress
from agents.confine.draft import base, copier
from agents.confine.draft.blobs import LINK, MAX_TEXT_BYTES, PackWriter, Version, copy_blocks, mode_of
from agents.confine.draft.copy_pool import Batches, CopyPool
from agents.confine.draft.snapshot import Item, Snapshot
from agents.confine.draft.store import Store, stores_in
from agents.errors import Conflict


class SourceCopy:
    """After `start` the snapshot has been walked. Most files are then still being copied, until `finish`."""

    def __init__(self, store: Store, workspace: Path, snapshot: Snapshot, pool: CopyPool) -> None:
        self._store, self._snapshot, self._upper = store, snapshot, str(store.upper)
        self._earlier = _borrow_blobs(store, workspace)
        self._batches = Batches(pool, copier.copy, str(store.blobs), MAX_TEXT_BYTES)
        self._versions: dict[str, Version] = {}
        self._stamps: dict[str, base.Stamp] = {}

    def start(self) -> None:
        progress.begin("listing files")
        self._copy_here(self._snapshot.items(take_plain=self._hand_over))

    def finish(self) -> None:
        left: dict[str, set[str]] = {}
        for (_, prefix, _, names), copied in self._batches.results("copying files"):
            for name, (inode, changed, mode, content, size, pack, start) in copied.items():
                if content:
                    path = prefix + name
                    place = (pack, start) if pack else self._earlier[path][3:]
                    self._versions[path] = Version(mode_of(mode), content, size, *place)
                    self._stamps[path] = inode, changed
            if len(copied) < len(names):
                left.setdefault(prefix, set()).update(names.keys() - copied.keys())
        rest = (item for prefix, names in left.items() for item in self._snapshot.items_named(prefix, names))
        self._copy_here(progress.counted("copying large files", rest))
        for name in set(os.listdir(self._store.blobs)) - {version.pack for version in self._versions.values()}:
            (self._store.blobs / name).unlink()
        base.save_manifest(self._store, self._versions, self._stamps)

    def _hand_over(self, prefix: str, names: list[str], is_source: bool) -> None:
        files: dict[str, str | None] = dict.fromkeys(names)
        if is_source:
            files = {name: kept.content if (kept := self._earlier.get(prefix + name)) else "" for name in names}
        self._batches.add(str(self._snapshot.root), prefix, f"{self._upper}/{prefix}", files)

    def _copy_here(self, items: Iterable[Item]) -> None:
        with PackWriter(self._store.blobs, self._earlier.values(), durable=False) as pack:
            for item in items:
                if copied := self._copy(item, f"{self._upper}/{item.path}", pack):
                    self._versions[item.path], self._stamps[item.path] = copied[0], base.stamp_of(copied[1])

    def _copy(self, item: Item, target: str, pack: PackWriter) -> tuple[Version, os.stat_result] | None:
        """What the base keeps of the item, if it is a source file or link."""
        status, content, mode = item.status, item.content, mode_of(item.status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(target)
            os.chmod(target, status.st_mode & 0o777 | 0o700)
            return None
        if isinstance(content, str):
            os.symlink(content, target)
            return (Version(LINK, content), os.lstat(target)) if item.is_source else None
        if isinstance(content, bytes):
            made = copier.write(target, content, status)
            return (pack.add(mode, content), made) if item.is_source else None
        with open(target, "xb") as file:
            digest = hashlib.sha256()
            copy_blocks(content, file.fileno(), status.st_size, digest.update if item.is_source else id)
            made = copier.finish(file.fileno(), status)
        return (Version(mode, digest.hexdigest(), status.st_size), made) if item.is_source else None


def _borrow_blobs(store: Store, workspace: Path) -> dict[str, Version]:
    """Link the packs of the workspace's newest draft, and return what they hold."""
    with suppress(OSError, Conflict):
        others = [other for other in stores_in(store.folder.parent) if other.workspace == workspace]
        if newest := max(others, key=lambda other: other.origin.made_ns, default=None):
            versions = {path: each for path, each in base.manifest_of(newest).versions.items() if each.pack}
            for name in {version.pack for version in versions.values()}:
                os.link(newest.blobs / name, store.blobs / name)
            return versions
    return {}
