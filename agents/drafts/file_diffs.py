"""Turns changed files into the entries that a review shows, each with its redacted diff.

A moved file is listed at both of its paths, since either can land without the other. The new path has the diff
between the two, and the old one has none.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from agents.confine import floor
from agents.confine.autorun import AutorunPaths
from agents.confine.draft import blobs, renames
from agents.confine.draft.blobs import LINK, Pair, Version, version_of
from agents.confine.draft.history import Edit
from agents.confine.draft.store import Store
from agents.confine.paths import printable
from agents.policy.touches import Effect
from agents.tools.files.commit_diffs import MAX_DIFF_BYTES, Side, sides, smallest_that_fit
from agents.tools.files.diffs import describe
from vault.redactor import Redactor


@dataclass(frozen=True)
class File:
    path: str
    kind: str  # created, changed, deleted, mode or link
    # The hunks of a unified diff, and what a diff cannot say.
    diff: str
    note: str
    added: int
    removed: int
    # Changes whenever the file does, so that a "viewed" mark can be kept by it.
    version: str
    # The other path of a file that was moved.
    moved_from: str = ""
    moved_to: str = ""


@dataclass(frozen=True)
class Compared:
    """A file with its unredacted bytes, which are None where they are too many or no longer known."""

    file: File
    old: bytes | None
    new: bytes | None
    redactor: Redactor


@dataclass(frozen=True)
class Changes:
    workspace: Path
    pairs: Mapping[str, Pair]
    read: renames.Read
    redactor: Redactor

    @classmethod
    def of_files(cls, store: Store, pairs: Mapping[str, Pair], redactor: Redactor) -> "Changes":
        return cls(store.workspace, pairs, partial(blobs.read, store.blobs), redactor)

    @classmethod
    def of_edits(cls, store: Store, edits: Sequence[Edit], redactor: Redactor) -> "Changes":
        loaded = list(sides(store.git, edits))
        pairs = {path: Pair(version_of(old[0]), version_of(new[0])) for path, old, new in loaded}
        texts = {entry.content: data for _, *both in loaded for entry, data in both if entry and data}

        def read(version: Version | None) -> bytes | None:
            if version is None or version.mode == LINK:
                return b""
            return texts.get(version.content, None if version.size else b"")

        return cls(store.workspace, pairs, read, redactor)

    @cached_property
    def moves(self) -> dict[str, str]:
        """The new path of each file that was moved."""
        return renames.moves(self.read, self.pairs)

    @cached_property
    def sources(self) -> dict[str, str]:
        """The old path of each file that is shown as moved. One that will run by itself has to be read whole."""
        autorun = AutorunPaths(self.workspace)
        return {
            target: path
            for path, target in self.moves.items()
            if not autorun.marked(floor.touch("files.create", target, Effect.CHANGE, by_command=True)).always_ask
        }

    def files(self) -> list[File]:
        targets = {path: target for target, path in self.sources.items()}
        sizes = {path: self._size(path) for path in self.pairs if path not in targets}
        fitting = set(smallest_that_fit(sizes, 2 * MAX_DIFF_BYTES))
        # What must be accepted by name cannot be crowded out by other files.
        fitting |= {
            path for path in sizes.keys() - fitting if sizes[path] <= 2 * MAX_DIFF_BYTES and floor.is_autorun(path)
        }
        return [
            File(printable(path), "deleted", "", "", 0, 0, "deleted", moved_to=printable(targets[path]))
            if path in targets
            else self._file(path, fits=path in fitting)
            for path in self.pairs
        ]

    def compared(self, is_wanted: Callable[[str], bool]) -> Compared | None:
        """The first file whose path is wanted."""
        for path in self.pairs:
            if is_wanted(printable(path)):
                old, new = map(self.read, self._pair(path))
                return Compared(self._file(path, fits=self._size(path) <= 2 * MAX_DIFF_BYTES), old, new, self.redactor)
        return None

    def _source(self, path: str) -> str:
        return "" if self.pairs[path].before else self.sources.get(path, "")

    def _pair(self, path: str) -> Pair:
        return Pair(self.pairs[self._source(path) or path].before, self.pairs[path].after)

    def _is_only_moved(self, path: str) -> bool:
        before, after = self._pair(path)
        return bool(self._source(path) and before and after and before.content == after.content)

    def _size(self, path: str) -> int:
        return 0 if self._is_only_moved(path) else sum(version.size for version in self._pair(path) if version)

    def _file(self, path: str, *, fits: bool) -> File:
        def side(version: Version | None) -> Side:
            data = b"" if self._is_only_moved(path) else self.read(version) if fits else None
            return version and version.entry(), data

        before, after = self._pair(path)
        file = file_of(path, side(before), side(after), self.redactor)
        return replace(file, kind="created", moved_from=printable(source)) if (source := self._source(path)) else file


def file_of(path: str, old: Side, new: Side, redactor: Redactor) -> File:
    change = describe(path, old[0], new[0], old[1], new[1], redactor)
    version = f"{new[0].mode:o}-{printable(new[0].content)[:32]}" if new[0] else "deleted"
    added, removed = (change.diff.count(f"\n{sign}") for sign in "+-")
    return File(change.path, change.kind, change.diff, redactor.text(change.note), added, removed, version)
