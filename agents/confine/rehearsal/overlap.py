"""Finds what someone else changed while a command ran.

An overlay is no snapshot, so what is at a path afterwards may not be what the command read. A file that changed in
that time is a conflict, except for a git index that kept its entries.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from agents.confine import paths
from agents.confine.git_layout import Role
from agents.confine.git_updates import Premise, Update, role
from agents.confine.gitdb.interpret import Meaning
from agents.confine.gitdb.repository import TABLES, Fact, Repository
from agents.confine.journal import Change
from agents.confine.projection import MAX_READ_BYTES, Projection
from agents.confine.rehearsal.git import own_folder


@dataclass(frozen=True)
class Start:
    """The moment before a command."""

    time: int
    index_path: Path
    # Git replaces its index and never writes to it, so the open file goes on showing the old one.
    index: BinaryIO | None

    def refreshed_indexes(self, meaning: Meaning) -> set[Path]:
        """The index, if the command kept its entries and someone else did not."""
        return {
            self.index_path
            for update in meaning.updates
            for premise in update.premises
            if premise.fact == Fact.ENTRIES.name and self._entries(update, premise) == premise.after
        }

    def conflict(self, changes: Sequence[Change], updates: Sequence[Update]) -> Path | None:
        """A file that the changes replace or depend on, and that is newer than the command's start."""
        compared = (Role.PLAIN, Role.REF, Role.TABLE, Role.LOG, Role.LOCK)
        replaced = (each for each in changes if each.before and role(each.root, each.path, updates) in compared)
        read = (file for update in updates for premise in update.premises for file in self._sources(update, premise))
        return next(filter(self._is_newer, (*(each.root / each.path for each in replaced), *read)), None)

    def _sources(self, update: Update, premise: Premise) -> Iterator[Path]:
        folder = update.root / update.prefix
        repository, names = Repository(Projection(), update.root, update.prefix), [premise.subject]
        match Fact[premise.fact]:
            case Fact.ENTRIES if self._entries(update, premise) == premise.before:
                names = []
            case Fact.VALUE | Fact.CHECKED_OUT if update.reftable:
                names = [worktree + TABLES for worktree in repository.worktrees]
            case Fact.VALUE if not os.path.isfile(folder / premise.subject):
                names = ["packed-refs"]
            case Fact.CHECKED_OUT:
                names = [f"{worktree}HEAD" for worktree in repository.worktrees]
        return filter(os.path.lexists, (folder / name for name in names))

    def _entries(self, update: Update, premise: Premise) -> str | None:
        """What the premise's index held at the start, if it is the one that was kept and has been replaced since."""
        is_kept = update.root / update.prefix / premise.subject == self.index_path
        if not (self.index and is_kept and self._is_newer(self.index_path)):
            return None
        self.index.seek(0)
        data = self.index.read(min(os.fstat(self.index.fileno()).st_size, MAX_READ_BYTES))
        return Repository(Projection(), update.root, update.prefix).entries(premise.subject, data)

    def _is_newer(self, file: Path) -> bool:
        try:
            return os.lstat(file).st_ctime_ns > self.time
        except OSError:
            return True


@contextmanager
def starting(workspace: Path, time: int) -> Iterator[Start]:
    folder, index = own_folder(workspace), None
    with ExitStack() as held:
        with suppress(OSError):
            index = held.enter_context(open(paths.open_file(folder, "index"), "rb"))
        yield Start(time, folder / "index", index)
