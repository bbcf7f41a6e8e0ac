"""Read-only layers of hard links to a workspace's dependency folders and git objects.

A layer is named by a hash of what it holds, so drafts share it for as long as the workspace's files stay the same. It
is mounted only as a lower layer, so no draft can write to an inode that the workspace has too. What a parent
draft has installed or committed is copied instead.
"""

import errno
import hashlib
import os
import secrets
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents import progress
from agents.confine import paths
from agents.confine.draft.blobs import copy_blocks
from agents.confine.draft.bounded import MAX_HASHED_BYTES
from agents.confine.draft.store import LAYERS, stores_in
from agents.confine.draft.walking import Listing, walk
from agents.confine.sandbox.stage import OPAQUE, remove_tree

# An unused layer is kept this long for the next draft. So is a draft that is half made, in case it is still being made.
UNUSED_SECONDS = 24 * 3600
MAX_ATTEMPTS = 3
_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.EOPNOTSUPP, errno.EACCES)


class Part(NamedTuple):
    """The folder `top` of `root`, to be shown at `place`."""

    root: Path
    top: str
    place: str
    # Takes a path below `root`.
    leaves_out: Callable[[str], bool]
    # For the files of a draft, which its agent could rewrite in place.
    is_copied: bool = False


def share(drafts: Path, parts: Sequence[Part]) -> str:
    """The name of a layer with these parts, which is made unless it exists."""
    layers = drafts / LAYERS
    layers.mkdir(0o700, exist_ok=True)
    attempts = 0
    while not (layer := layers / _fingerprint(parts, layers.stat().st_dev)).exists():
        making = layers / f".{secrets.token_hex(8)}"
        making.mkdir()
        attempts += 1
        try:
            # A file that vanishes means that `git gc` or an install is at work, and what replaces it must be seen.
            are_whole = [_link(part, making) for part in parts]
            if all(are_whole) or attempts == MAX_ATTEMPTS:
                _publish(making, layer)
                break
        finally:
            remove_tree(making)
    os.utime(layer)
    return layer.name


def prune(drafts: Path) -> None:
    """Remove the layers that no draft uses, and what a crash left of drafts that were being made or removed."""
    used = {name for store in stores_in(drafts) for name in store.origin.layers}
    unused = [layer for layer in drafts.glob(f"{LAYERS}/*") if layer.name not in used]
    for folder in (*unused, *drafts.glob(".*.making"), *drafts.glob(".*.removing")):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                remove_tree(folder.rename(folder.with_name(f".{secrets.token_hex(8)}.removing")))


def _publish(making: Path, layer: Path) -> None:
    try:
        making.rename(layer)
    except OSError:
        # Another draft of the same workspace may have been quicker.
        if not layer.exists():
            raise


def _listings(part: Part) -> Iterator[Listing]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for listing in walk(part.root, part.top):
            # In this order git's loose objects come before its packs, into which `git gc` moves them.
            listing.folders[:] = sorted(name for name in listing.folders if not part.leaves_out(listing.prefix + name))
            listing.others[:] = [each for each in listing.others if not part.leaves_out(listing.prefix + each.name)]
            yield listing


def _file_count(listing: Listing) -> int:
    return len(listing.others)


def _fingerprint(parts: Sequence[Part], device: int) -> str:
    """A link keeps its inode's number from being used again. A copy does not, so there the time counts too."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(os.fsencode(f"{part.root}\0{part.top}\0{part.place}\0"))
        for listing in progress.counted(f"checking {part.place}", _listings(part), _file_count):
            is_linked = not part.is_copied and os.fstat(listing.descriptor).st_dev == device
            rows = sorted(f"{each.name}/{each.inode()}/{is_linked or _stamp(each)}" for each in listing.others)
            digest.update(os.fsencode("\0".join([listing.prefix, *rows, ""])))
    return digest.hexdigest()[:24]


def _stamp(entry: os.DirEntry[str]) -> int:
    with suppress(FileNotFoundError):
        return entry.stat(follow_symlinks=False).st_ctime_ns
    return 0


def _link(part: Part, layer: Path) -> bool:
    """Whether every file was still there."""
    is_whole = True
    for listing in progress.counted(f"linking {part.place}", _listings(part), _file_count):
        folder = f"{layer}/{part.place}{listing.prefix.removeprefix(part.top)}"
        os.makedirs(folder, exist_ok=True)
        # In a parent draft's folder this says that the layers below do not show.
        with suppress(OSError):
            os.setxattr(folder, OPAQUE, os.getxattr(listing.descriptor, OPAQUE))
        target = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in listing.others:
                try:
                    _link_or_copy(entry, listing.descriptor, target, is_copied=part.is_copied)
                except FileNotFoundError:
                    is_whole = False
        finally:
            os.close(target)
    return is_whole


def _link_or_copy(entry: os.DirEntry[str], source: int, target: int, *, is_copied: bool) -> None:
    """A socket or a FIFO is left out, since a link to it would reach the process that holds its other end."""
    status = None if entry.is_file(follow_symlinks=False) or entry.is_symlink() else entry.stat(follow_symlinks=False)
    if status and not _is_whiteout(status):
        return
    if is_copied and not status:
        with suppress(PermissionError):
            if entry.stat(follow_symlinks=False).st_size <= MAX_HASHED_BYTES:
                _copy(entry, source, target)
        return
    try:
        os.link(entry.name, entry.name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
    except FileExistsError:
        pass  # an object that a repository both has and borrows
    except OSError as error:
        if error.errno not in _CANNOT_LINK:
            raise
        with suppress(PermissionError, FileExistsError):
            _copy(entry, source, target)


def _is_whiteout(status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and not status.st_rdev


def _copy(entry: os.DirEntry[str], source: int, target: int) -> None:
    if entry.is_symlink():
        os.symlink(os.readlink(entry.name, dir_fd=source), entry.name, dir_fd=target)
        return
    with open(paths.open_in(source, entry.name), "rb") as original:
        status = os.fstat(original.fileno())
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        copy = os.open(entry.name, flags, status.st_mode & 0o777, dir_fd=target)
        try:
            copy_blocks(original.fileno(), copy, status.st_size)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)
