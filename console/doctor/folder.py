"""The doctor's checks of the data folder's permissions, of free disk space and of whether the console is running."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from console.doctor.findings import Finding, Level
from console.local import data_folder

FULL_BYTES = 50 * 10**6
TIGHT_BYTES = 10**9


def check() -> Iterator[Finding]:
    folder = data_folder.folder()
    yield _folder(folder)
    yield judge_space(shutil.disk_usage(nearest_existing(folder)).free)
    url = data_folder.console_url()
    yield Finding("console", Level.OK, f"Running at {url}." if url else "Not running.", shareable=True)


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.is_dir())


def judge_space(free: int) -> Finding:
    detail = f"{free / 10**9:.2f} GB free."
    if free >= TIGHT_BYTES:
        return Finding("disk", Level.OK, detail, shareable=True)
    fix = "Free some space. No action runs unless the audit can be written."
    return Finding("disk", Level.FAULT if free < FULL_BYTES else Level.WARNING, detail, fix, shareable=True)


def _folder(folder: Path) -> Finding:
    def found(level: Level, state: str, fix: str = "") -> Finding:
        return Finding("data folder", level, f"{folder} {state}.", fix, shareable=True)

    elsewhere = "Name another place in SEATWARDEN_HOME."
    if not folder.exists():
        if os.access(nearest_existing(folder), os.W_OK):
            return found(Level.OK, "does not exist yet; `seatwarden up` creates it")
        return found(Level.FAULT, "cannot be created", elsewhere)
    status = folder.stat()
    if not stat.S_ISDIR(status.st_mode):
        return found(Level.FAULT, "is not a folder", elsewhere)
    if status.st_uid != os.getuid():
        return found(Level.FAULT, "belongs to another user", "Run Seatwarden as that user.")
    if status.st_mode & 0o077:
        return found(Level.FAULT, "is open to other users", f"Run `chmod 700 {shlex.quote(str(folder))}`.")
    if not os.access(folder, os.W_OK):
        return found(Level.FAULT, "cannot be written", "Check its permissions, and that the disk is not read-only.")
    return found(Level.OK, "is yours alone")
