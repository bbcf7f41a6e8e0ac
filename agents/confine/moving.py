"""Moves a command's new files from its overlay into the workspace, which spares writing and removing a copy of each.

A file is moved only if a copy would be no different: it has the judged bytes and mode, one name, and no owner, group or
attribute that it would not get in its new folder. The caller makes sure that no process can reach the files any more.
"""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents import progress
from agents.confine import entries, paths, syncing
from agents.confine.entries import Type
from agents.confine.in_use import SIDECARS
from agents.confine.journal import Change, Stored
from agents.confine.projection import Stale

# File systems round a file's size up, but a command can also reserve any amount of space beyond its end.
MAX_SPARE_BYTES = 1 << 20


def move_new_files(changes: Sequence[Change], layer: Path) -> list[Change]:
    """Move what can be moved from the layer, each file once it is on disk, and return the other changes."""
    candidates: defaultdict[syncing.Place, list[Change]] = defaultdict(list)
    for change in changes:
        if _is_new_file(change, layer):
            candidates[change.root, paths.split(change.path)[0]].append(change)
    if sum(map(len, candidates.values())) < syncing.MANY:
        return list(changes)
    fit = {
        place: _fit(layer, *place, files)
        for place, files in progress.counted("checking files", candidates.items(), lambda item: len(item[1]))
    }
    progress.begin("waiting for the disk")
    syncing.sync_files([(layer, change.path) for files in fit.values() for change in files])
    moved: set[int] = set()
    for place, files in progress.counted("putting files in place", fit.items(), lambda item: len(item[1])):
        moved.update(map(id, _move(layer, *place, files)))
    return [change for change in changes if id(change) not in moved]


def _is_new_file(change: Change, layer: Path) -> bool:
    """Git's own files keep their place in the order of writing, and a database's log needs a last look at its users."""
    source, after = change.source, change.after
    is_staged = type(source) is Stored and source.path == change.path and source.root == layer
    is_new = change.before is None and after is not None and after.type is Type.FILE
    return is_staged and is_new and "/.git/" not in f"/{change.path}" and not change.path.endswith(SIDECARS)


def _fit(layer: Path, root: Path, parent: str, files: list[Change]) -> list[Change]:
    with entries.opened(layer, parent) as source, entries.opened(root, parent) as target:
        folder = os.fstat(target)
        # A folder can hand its group down, and through its attributes an access list or a security label.
        if (folder.st_dev, folder.st_gid) != (os.fstat(source).st_dev, os.getegid()) or _has_attributes(target):
            return []
        return [change for change in files if _is_like_a_copy(source, change)]


def _is_like_a_copy(folder: int, change: Change) -> bool:
    assert change.after
    descriptor = paths.open_in(folder, paths.split(change.path)[1])
    try:
        status = os.fstat(descriptor)
        return (
            (stat.S_IMODE(status.st_mode), status.st_mtime_ns) == (change.after.mode, change.after.mtime_ns)
            and (status.st_nlink, status.st_uid, status.st_gid) == (1, os.geteuid(), os.getegid())
            and status.st_blocks * 512 <= status.st_size + MAX_SPARE_BYTES
            and not _has_attributes(descriptor)
            and entries.digest(descriptor) == change.after.content
        )
    finally:
        os.close(descriptor)


def _has_attributes(descriptor: int) -> bool:
    with suppress(OSError):
        return bool(os.listxattr(descriptor))
    return True


def _move(layer: Path, root: Path, parent: str, files: list[Change]) -> list[Change]:
    """Returns those that were moved. One device can still have mounts, quotas or keys that no link may cross."""
    with entries.opened(layer, parent) as source, entries.opened(root, parent) as target:
        for count, change in enumerate(files):
            name = paths.split(change.path)[1]
            try:
                # Unlike a rename, this never replaces a file that the operator's editor has made a moment ago.
                os.link(name, name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
            except FileExistsError:
                raise Stale(change.path) from None
            except OSError as error:
                if error.errno not in (errno.EXDEV, errno.EPERM):
                    raise
                return files[:count]
            os.unlink(name, dir_fd=source)
    return files
