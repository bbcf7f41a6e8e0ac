"""Moves what a command wrote to an overlay's upper layer into a layer that is kept for later commands.

It works through descriptors and follows no link, since commands choose what both layers hold. Nothing is copied.
"""

import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents.confine.sandbox.stage import OPAQUE

MAX_DEPTH = 100


@dataclass(frozen=True)
class Merge:
    # Takes what is replaced, for the caller to remove.
    trash: Path
    # The layers beneath the kept one, whose files a removal must go on hiding.
    beneath: Sequence[Path] = ()
    # Without this, removals stay in the upper layer for a later merge.
    removals: bool = True

    def move(self, upper: Path, kept: Path) -> None:
        kept.mkdir(0o700, parents=True, exist_ok=True)
        with _opened(upper) as source, _opened(kept) as target:
            self._move(source, target, "")

    def uncover(self, upper: Path, above: Path) -> None:
        """Remove from a higher layer whatever would hide the upper layer's files."""
        with suppress(FileNotFoundError), _opened(upper) as source, _opened(above) as target:
            self._uncover(source, target, 0)

    def _move(self, source: int, target: int, prefix: str) -> None:
        for name in os.listdir(source):
            # Another command's merge may get there first.
            with suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
                self._move_entry(source, target, prefix, name)

    def _move_entry(self, source: int, target: int, prefix: str, name: str) -> None:
        new, old = os.lstat(name, dir_fd=source), _status(target, name)
        if stat.S_ISCHR(new.st_mode):
            if not self.removals or (old and old.st_ctime_ns > new.st_ctime_ns):
                return None
            if not any(os.path.lexists(layer / prefix / name) for layer in self.beneath):
                return self._discard(target, name)
        elif stat.S_ISDIR(new.st_mode):
            with _opened(name, source) as inner:
                adds = OPAQUE not in os.listxattr(inner) and prefix.count("/") < MAX_DEPTH
                if adds and old and stat.S_ISDIR(old.st_mode):
                    with _opened(name, target) as kept:
                        return self._move(inner, kept, f"{prefix}{name}/")
        if old and (stat.S_ISDIR(old.st_mode) or stat.S_ISDIR(new.st_mode)):
            self._discard(target, name)
        return os.rename(name, name, src_dir_fd=source, dst_dir_fd=target)

    def _uncover(self, source: int, target: int, depth: int) -> None:
        for name in set(os.listdir(source)) & set(os.listdir(target)):
            statuses = (_status(source, name), _status(target, name))
            with suppress(FileNotFoundError, NotADirectoryError):
                if depth < MAX_DEPTH and all(each and stat.S_ISDIR(each.st_mode) for each in statuses):
                    with _opened(name, source) as inner, _opened(name, target) as above:
                        with suppress(OSError):
                            os.removexattr(above, OPAQUE)
                        self._uncover(inner, above, depth + 1)
                else:
                    self._discard(target, name)

    def _discard(self, folder: int, name: str) -> None:
        # A folder can be moved only by someone who may write to it.
        with suppress(NotADirectoryError), _opened(name, folder):
            pass
        self.trash.mkdir(exist_ok=True)
        os.rename(name, self.trash / uuid.uuid4().hex, src_dir_fd=folder)


@contextmanager
def _opened(name: str | Path, parent: int | None = None) -> Iterator[int]:
    """A folder, opened to its owner whatever its mode was."""
    place = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if (mode := os.fstat(place).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(f"/proc/self/fd/{place}", stat.S_IMODE(mode) | stat.S_IRWXU)
        folder = os.open(".", os.O_RDONLY, dir_fd=place)
    finally:
        os.close(place)
    try:
        yield folder
    finally:
        os.close(folder)


def _status(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None
