"""Writes a file atomically and durably: afterwards it is either complete and on disk, or unchanged.

The file is private to its owner unless a mode is given.
"""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600


def sync(descriptor: int) -> None:
    """Wait until a file or folder is on the disk. On macOS, `fsync` leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        # Network file systems refuse it, and `fsync` is the most that they offer.
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)  # noqa: TID251


def sync_file_system(descriptor: int) -> None:
    """Wait until all that was written to the descriptor's file system is on the disk. Only Linux can."""
    # Imported here, since every command loads this module and few need it.
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def write_durably(path: Path, content: bytes | Iterable[bytes], *, mode: int = PRIVATE, replace: bool = True) -> None:
    """Without `replace`, a file that is there stays, even one that another process writes at the same moment."""
    # Those who replace a file take turns, so they can share a name, and none leaves a second draft after a crash.
    draft = path.with_name(f".{path.name}.{'' if replace else os.urandom(8).hex()}draft")
    # A project's settings lie in a workspace, where an agent could have put a link under that name.
    draft.unlink(missing_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE), "wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fchmod(file.fileno(), mode)
            sync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            with suppress(FileExistsError):
                os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        sync(folder)
    finally:
        os.close(folder)
