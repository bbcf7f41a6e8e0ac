"""Finds files that a process has open for writing, or has mapped writable.

Such a file is never replaced or removed, since the process would go on writing to one that no longer has a name. A
database and its sidecar files count as one. Files are told apart by inode, so a hard link or a moved folder hides none.
"""

import errno
import fcntl
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents.confine import paths
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change, outside_new_folders
from agents.confine.projection import Projection
from agents.errors import Failed

# SQLite's three, and DuckDB's.
SIDECARS = ("-wal", "-shm", "-journal", ".wal")
# These hold commits that the database's own file lacks, once they are longer than a header.
LOGS = ("-wal", ".wal")
LOG_HEADER_BYTES = 32
# A writer that /proc does not show may just have closed the file, or be a child that has not yet started its program.
LOOKS = 4
SECONDS_BETWEEN_LOOKS = 0.05
# These refuse a lease for reasons of their own.
REMOTE_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3")
UNSEEN = "a process of another user or container"

_SHARED_WRITABLE_MAPPING = re.compile(rb"^\S+ .w.s \S+ \S+ (\d+) +(/.*)$", re.MULTILINE)


class InUse(OSError):
    def __init__(self, path: str, state: str, remedy: str) -> None:
        super().__init__(errno.EBUSY, f"{paths.printable(path)} {state}")
        self.remedy = remedy

    @property
    def failure(self) -> Failed:
        return Failed("in_use", f"{self.strerror}, so nothing was changed. {self.remedy}, then retry.")


def require_free(changes: Sequence[Change], files: Projection | None = None) -> None:
    """Raise `InUse` if a change would take a file from under a process that writes to it, or from under its log."""
    changed = {(change.root, change.path) for change in changes}
    for change in outside_new_folders(changes):
        if not is_folder(change.before or change.after) and not keeps_inode(change):
            require_closed(change.root, change.path)
            for log in (change.path + suffix for suffix in LOGS):
                if (change.root, log) not in changed and _holds_commits(change.root, log, files or Projection()):
                    state = "holds commits that a program left when it was stopped"
                    raise InUse(log, state, "Open and close the database yourself, or remove its log with it")


def _holds_commits(root: Path, log: str, files: Projection) -> bool:
    """They would be lost with their database, or be replayed into the one that takes its place."""
    if not _exists(f"{root}/{log}"):
        return False
    try:
        status = os.lstat(f"{root}/{log}")
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > LOG_HEADER_BYTES and files.inspect(root, log) is not None


def require_closed(root: Path, path: str) -> None:
    """Raise `InUse` if the file, or another one of the same database, is open for writing."""
    main = main_file(path)
    for member in (main, *(main + suffix for suffix in SIDECARS)):
        if _exists(f"{root}/{member}") and (holder := writer_of(root, member)):
            raise InUse(member, f"is open for writing in {holder}", "Have that program close it")


def _exists(path: str) -> bool:
    """Asked seven times for each changed file. `os.path.lexists` takes twice as long, since it raises and catches."""
    return os.access(path, os.F_OK, follow_symlinks=False)


def main_file(path: str) -> str:
    """The database that a sidecar file belongs to. Any other file is its own."""
    stem = next((path.removesuffix(suffix) for suffix in SIDECARS if path.endswith(suffix)), path)
    return stem if stem.rpartition("/")[2].strip(".") else path


def keeps_inode(change: Change) -> bool:
    """Whether only a file's mode changes, and can be set in place. With a second link that would reach other paths."""
    before, after = change.before, change.after
    if not (before and after and before != after and before == Entry(Type.FILE, before.mode, after.content)):
        return False
    try:
        status = os.lstat(change.root / change.path)
    except OSError:
        return False
    return after.type is Type.FILE and status.st_nlink == 1 and os.geteuid() in (0, status.st_uid)


def writer_of(root: Path, path: str) -> str:
    """The name and id of a process that can write to the file through a descriptor or a mapping, or ""."""
    try:
        descriptor = paths.open_file(root, path)
    except OSError:
        return ""
    try:
        for _ in range(LOOKS):
            if (busy := _refuses_lease(descriptor)) is False:
                return ""
            status = os.fstat(descriptor)
            holder = _search_processes(status)
            if holder or busy is None or file_system_of(status) in REMOTE_FILE_SYSTEMS:
                return holder
            time.sleep(SECONDS_BETWEEN_LOOKS)
        return UNSEEN
    finally:
        os.close(descriptor)


def _refuses_lease(descriptor: int) -> bool | None:
    """Linux grants a read lease only if nobody can write, which spares a search of /proc. None if it will not say."""
    if sys.platform != "linux":
        return None
    try:
        # A writer that arrives during the lease raises a signal here, and the default one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    # A lease that a writer kept waiting is gone already.
    with suppress(BlockingIOError):
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def _search_processes(file: os.stat_result) -> str:
    processes = list(Path("/proc").glob("[0-9]*"))
    for holds in (_has_open, _has_mapped):
        for process in processes:
            # A process may end at any moment, or be another user's.
            with suppress(OSError):
                if holds(process, file):
                    name = (process / "comm").read_text(errors="replace")
                    return f"{''.join(filter(str.isprintable, name))} (process {process.name})"
    return ""


def _has_open(process: Path, file: os.stat_result) -> bool:
    for number in os.listdir(process / "fd"):
        link = f"{process}/fd/{number}"
        # The link's own mode says how the file was opened.
        with suppress(OSError):
            if os.lstat(link).st_mode & stat.S_IWUSR and os.path.samestat(os.stat(link), file):
                return True
    return False


def _has_mapped(process: Path, file: os.stat_result) -> bool:
    # On btrfs and overlays the device in this list is not the one that stat gives, so the path is asked instead.
    mappings = _SHARED_WRITABLE_MAPPING.findall((process / "maps").read_bytes())
    return any(int(inode) == file.st_ino and os.path.samestat(os.stat(path), file) for inode, path in mappings)


def file_system_of(file: os.stat_result) -> str:
    """Its type as Linux names it, or "" if no mount has the file's device."""
    device = f"{os.major(file.st_dev)}:{os.minor(file.st_dev)}"
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines())
    return next((mount[mount.index("-") + 1] for mount in mounts if mount[2] == device), "")
