"""Waits until a number of files or folders are on disk, with as few flushes of the disk as the file system allows."""

import os
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from agents.confine import entries, in_use, paths
from vault import disk

# Syncs that wait together share their flushes of the disk.
SYNCS_AT_ONCE = 32
# Syncing a whole file system also waits for what other programs have written, so it pays only for this many files.
MANY = 200
# On these, `syncfs` promises all that `fsync` does. FUSE, for one, does not pass it on.
SYNCED_WHOLE = ("ext4", "xfs", "btrfs", "f2fs")

Place = tuple[Path, str]


def sync_files(files: Collection[Place]) -> None:
    folders = {(root, paths.split(path)[0]) for root, path in files}
    if len(files) < MANY or not _sync_file_systems(folders):
        _together(entries.sync_file, files)


def sync_folders(folders: Collection[Place]) -> None:
    """One that is gone needs no sync."""
    if len(folders) < MANY or not _sync_file_systems(folders):
        _together(entries.sync_folder, folders)


def _sync_file_systems(folders: Collection[Place]) -> bool:
    """False if that is not enough for one of the folders."""
    if sys.platform != "linux":
        return False
    devices = set()
    for root, path in folders:
        with suppress(FileNotFoundError, NotADirectoryError), entries.opened(root, path) as folder:
            if (status := os.fstat(folder)).st_dev not in devices:
                if in_use.file_system_of(status) not in SYNCED_WHOLE:
                    return False
                disk.sync_file_system(folder)
                devices.add(status.st_dev)
    return True


def _together(sync: Callable[[Path, str], None], places: Collection[Place]) -> None:
    def sync_share(share: list[Place]) -> None:
        for place in share:
            sync(*place)

    listed = list(places)
    if len(listed) <= 1:
        return sync_share(listed)
    shares = [listed[start::SYNCS_AT_ONCE] for start in range(min(len(listed), SYNCS_AT_ONCE))]
    with ThreadPoolExecutor(SYNCS_AT_ONCE, thread_name_prefix="sync") as pool:
        list(pool.map(sync_share, shares))
    return None
