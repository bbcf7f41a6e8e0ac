"""Read-only layers of hard links to a workspace's dependency folders and git objects.

A layer is named by a hash of what it holds, so drafts share it for as long as the workspace's files stay the same. It
is mounted only as a lower layer, so no draft can write to an inode that the workspace has too. What a parent
draft has installed or committed is copied instead.
"""

import errno
import os
import secrets
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents import progress
from agents.confine import paths
from agents.confine.draft import copier, layer_parts
from agents.confine.draft.blobs import copy_blocks
from agents.confine.draft.bounded import MAX_HASHED_BYTES
from agents.confine.draft.copy_pool import Batches, CopyPool
from agents.confine.draft.layer_parts import Listed, Part
from agents.confine.draft.store import LAYERS, stores_in
from agents.confine.draft.walking import named
from agents.confine.sandbox.stage import OPAQUE, remove_tree

# An unused layer is kept this long for the next draft. So is a draft that is half made, in case it is still being made.
UNUSED_SECONDS = 24 * 3600
MAX_ATTEMPTS = 3
_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.EOPNOTSUPP, errno.EACCES)


def share(drafts: Path, parts: Sequence[Part], pool: CopyPool) -> str:
    """The name of a layer with these parts, which is made unless it exists."""
    layers = drafts / LAYERS
    layers.mkdir(0o700, exist_ok=True)
    device = layers.stat().st_dev
    name = layer_parts.known_name(parts, device)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        if name and (layers / name).exists():
            break
        name, folders = layer_parts.listed(parts, device)
        if not (layers / name).exists():
            _make(layers / name, folders, pool, is_last_attempt=attempt == MAX_ATTEMPTS)
    os.utime(layers / name)
    return name


def prune(drafts: Path) -> None:
    """Remove the layers that no draft uses, and what a crash left of drafts that were being made or removed."""
    used = {name for store in stores_in(drafts) for name in store.origin.layers}
    unused = [layer for layer in drafts.glob(f"{LAYERS}/*") if layer.name not in used]
    for folder in (*unused, *drafts.glob(".*.making"), *drafts.glob(".*.removing")):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                remove_tree(folder.rename(folder.with_name(f".{secrets.token_hex(8)}.removing")))


def _make(layer: Path, folders: list[Listed], pool: CopyPool, *, is_last_attempt: bool) -> None:
    making = layer.with_name(f".{secrets.token_hex(8)}")
    making.mkdir()
    try:
        # A file that vanishes means that `git gc` or an install is at work, and what replaces it must be seen.
        if _fill(making, folders, pool) or is_last_attempt:
            _publish(making, layer)
    finally:
        remove_tree(making)


def _publish(making: Path, layer: Path) -> None:
    try:
        making.rename(layer)
    except OSError:
        # Another draft of the same workspace may have been quicker.
        if not layer.exists():
            raise


def _fill(layer: Path, folders: list[Listed], pool: CopyPool) -> bool:
    """Whether every file was still there."""
    batches, rest = Batches(pool, copier.link), []
    for part, prefix, linked, others, opaque in folders:
        target = f"{layer}/{part.place}{prefix.removeprefix(part.top)}"
        os.makedirs(target, exist_ok=True)
        if opaque:
            os.setxattr(target, OPAQUE, opaque)
        batches.add(str(part.root), prefix, target, dict.fromkeys(linked.split("/") if linked else ()))
        rest += [((str(part.root), prefix, target), set(others.split("/")))] if others else []
    rest += [(folder[:3], left) for folder, left in batches.results("linking files") if left]
    counted = progress.counted("copying dependencies and git's data", rest, lambda each: len(each[1]))
    is_copied = any(folder.part.is_copied for folder in folders)
    are_whole = [_fill_folder(*places, names, is_copied=is_copied) for places, names in counted]
    return all(are_whole)


def _fill_folder(root: str, prefix: str, folder: str, names: set[str], *, is_copied: bool) -> bool:
    missing, target = set(names), os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for listing, entry in named(Path(root), prefix, names):
            with suppress(FileNotFoundError):
                _link_or_copy(entry, listing.descriptor, target, is_copied=is_copied)
                missing.remove(entry.name)
    finally:
        os.close(target)
    return not missing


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
