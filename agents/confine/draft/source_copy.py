"""Copies a snapshot's files into a new draft, and records them as its base.

Each file is read once, so the copy, its hash and the contents that are kept for diffs always agree.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from agents import progress
from agents.confine.draft import base, copier
from agents.confine.draft.blobs import LINK, MAX_TEXT_BYTES, PackWriter, Version, copy_blocks, mode_of
from agents.confine.draft.copy_pool import Batches, CopyPool
from agents.confine.draft.snapshot import Item, Snapshot
from agents.confine.draft.store import Store, decoded, encoded, stores_in
from agents.errors import Conflict

# Places in a row of the manifest.
_CONTENT: Final = 4
_PACK: Final = 6


class _Kept:
    """The rows of a manifest whose contents are in a pack. Only one folder's are unpacked at a time."""

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self.packs: set[str] = set()
        self._lines: dict[str, list[bytes]] = {}
        self._prefix: str | None = None
        self._rows: dict[str, base.Row] = {}
        for line in lines:
            rows = decoded(line)
            self._lines.setdefault(_prefix_of(rows[0][0]), []).append(line)
            self.packs.update(row[_PACK] for row in rows if row[_PACK])

    def in_folder(self, prefix: str) -> dict[str, base.Row]:
        if prefix != self._prefix:
            rows = (row for line in self._lines.get(prefix, ()) for row in decoded(line))
            self._prefix, self._rows = prefix, {row[0]: row for row in rows if row[_PACK]}
        return self._rows


class SourceCopy:
    """After `start` the snapshot has been walked. Most files are then still being copied, until `finish`."""

    def __init__(self, store: Store, workspace: Path, snapshot: Snapshot, pool: CopyPool) -> None:
        self._store, self._snapshot, self._upper = store, snapshot, str(store.upper)
        self._earlier = _borrow_blobs(store, workspace)
        self._batches = Batches(pool, copier.copy, str(store.blobs), MAX_TEXT_BYTES)
        self._lines: list[bytes] = []
        self._packs: set[str] = set()

    def start(self) -> None:
        progress.begin("listing files")
        self._copy_here(self._snapshot.items(take_plain=self._hand_over))

    def finish(self) -> None:
        left: dict[str, set[str]] = {}
        for (_, prefix, _, names), copied in self._batches.results("copying files"):
            rows = []
            for name, (inode, changed, mode, content, size, pack, start) in copied.items():
                if content:
                    path = prefix + name
                    if not pack:
                        pack, start = self._earlier.in_folder(prefix)[path][_PACK:]
                    rows.append((path, inode, changed, mode_of(mode), content, size, pack, start))
            self._note(rows)
            if len(copied) < len(names):
                left.setdefault(prefix, set()).update(names.keys() - copied.keys())
        rest = (item for prefix, names in left.items() for item in self._snapshot.items_named(prefix, names))
        self._copy_here(progress.counted("copying large files", rest))
        for name in set(os.listdir(self._store.blobs)) - self._packs:
            (self._store.blobs / name).unlink()
        base.save_lines(self._store, self._lines)

    def _note(self, rows: Sequence[base.Row]) -> None:
        """The rows are of one folder."""
        if rows:
            self._lines.append(encoded(rows))
            self._packs.update(row[_PACK] for row in rows)

    def _hand_over(self, prefix: str, names: list[str], is_source: bool) -> None:
        files: dict[str, str | None] = dict.fromkeys(names)
        if is_source:
            earlier = self._earlier.in_folder(prefix)
            files = {name: kept[_CONTENT] if (kept := earlier.get(prefix + name)) else "" for name in names}
        self._batches.add(str(self._snapshot.root), prefix, f"{self._upper}/{prefix}", files)

    def _copy_here(self, items: Iterable[Item]) -> None:
        with PackWriter(self._store.blobs, durable=False) as pack:
            for item in items:
                if copied := self._copy(item, f"{self._upper}/{item.path}", pack):
                    self._note([(item.path, *base.stamp_of(copied[1]), *copied[0])])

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
            row = self._earlier.in_folder(_prefix_of(item.path)).get(item.path)
            return (pack.add(mode, content, Version(*row[3:]) if row else None), made) if item.is_source else None
        with open(target, "xb") as file:
            digest = hashlib.sha256()
            copy_blocks(content, file.fileno(), status.st_size, digest.update if item.is_source else id)
            made = copier.finish(file.fileno(), status)
        return (Version(mode, digest.hexdigest(), status.st_size), made) if item.is_source else None


def _prefix_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _borrow_blobs(store: Store, workspace: Path) -> _Kept:
    """Link the packs of the workspace's newest draft, and return what they hold."""
    with suppress(OSError, ValueError, Conflict):
        others = [other for other in stores_in(store.folder.parent) if other.workspace == workspace]
        if newest := max(others, key=lambda other: other.origin.made_ns, default=None):
            kept = _Kept(base.lines_of(newest))
            for name in kept.packs:
                os.link(newest.blobs / name, store.blobs / name)
            return kept
    return _Kept()
