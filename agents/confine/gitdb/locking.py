"""Takes git's own lock files, so that no git command changes a ref or an index between its check and its change.

Each lock is a link with a fixed target. It is made in one step, and after a crash it cannot be mistaken for git's.
The caller holds `locks.writing`, so any such link that it finds is left over.
"""

import errno
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.confine import entries, git_layout, locks
from agents.confine.entries import Entry, Type
from agents.confine.git_updates import Update
from agents.confine.gitdb.repository import TABLES, Fact
from agents.confine.journal import Change
from agents.confine.projection import Blocked
from vault.disk import write_durably

OURS = Entry(Type.LINK, content="held-by-seatwarden")
RECORD = "git-locks.json"
MAX_WAIT_SECONDS = 3
RETRY_SECONDS = 0.05

Place = tuple[Path, str]


@contextmanager
def holding(action_folder: Path, updates: Sequence[Update], changes: Iterable[Change]) -> Iterator[None]:
    """Hold the locks of all that the updates depend on, or raise `Blocked` if a git command keeps one of them."""
    wanted = {(update.root, f"{update.prefix}{name}.lock") for update in updates for name in _guarded(update, updates)}
    if not wanted:
        yield
        return
    # A change set may itself clear away a lock that a crashed git has left.
    wanted -= {(change.root, change.path) for change in changes if change.before}
    action_folder.mkdir(0o700, parents=True, exist_ok=True)
    write_durably(action_folder / RECORD, json.dumps([[str(root), path] for root, path in wanted]).encode())
    try:
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while busy := next((path for root, path in sorted(wanted) if not _take(root, path)), None):
            # The git command may be waiting for one of the others.
            _release(wanted)
            if time.monotonic() > deadline:
                raise Blocked(busy, "shows that git is running", "Let it finish, or remove that file if it crashed.")
            time.sleep(RETRY_SECONDS)
        yield
    finally:
        _release(wanted)
        (action_folder / RECORD).unlink()


def release_after_crash(action_folder: Path) -> None:
    with suppress(FileNotFoundError):
        held = [(Path(root), path) for root, path in json.loads((action_folder / RECORD).read_text())]
        with locks.writing(root for root, _ in held):
            _release(held)
        (action_folder / RECORD).unlink()


def _guarded(update: Update, among: Sequence[Update]) -> Iterator[str]:
    """The files to lock. None lies in a folder that is to be removed, since the lock would keep it there."""
    names = {
        git_layout.split(log)[0] + TABLES if update.reftable else git_layout.ref_of_log(log) for log in update.logs
    }
    for premise in update.premises:
        worktree, _ = git_layout.split(premise.subject)
        if premise.fact == Fact.OPERATION.name:
            names.add(f"{worktree}index")
        elif premise.fact == Fact.VALUE.name:
            names.update([TABLES, worktree + TABLES] if update.reftable else [premise.subject, "packed-refs", "HEAD"])
    related = [each for each in among if (each.root, each.prefix) == (update.root, update.prefix)]
    moved = {name for each in related for name in each.moves}
    for name in names:
        in_moved = any(str(folder) in moved for folder in Path(name).parents)
        if not in_moved and not any(each.is_whole(name) for each in related):
            yield name


def _take(root: Path, path: str) -> bool:
    try:
        entries.write_link(root, path, OURS.content)
    except FileExistsError:
        return entries.inspect(root, path) == OURS
    except OSError as error:
        # Git cannot hold a lock in a folder that does not exist.
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise
    return True


def _release(held: Iterable[Place]) -> None:
    for root, path in held:
        if entries.inspect(root, path) == OURS:
            entries.remove(root, path)
