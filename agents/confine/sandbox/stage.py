"""Creates, measures and removes the staging folders (the upper and work folders) of a sandbox's overlays.

Removal works for an ordinary user, whatever a command did to the permissions.
"""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agents.confine import paths
from agents.confine.sandbox.view import SYSTEM_PATH, Overlay

# In a seat's folder: what its offline commands see as their home.
KEPT_HOME = "home"
# Marks a folder in a layer through which nothing beneath shows.
OPAQUE = "user.overlay.opaque"


def upper_name(name: str) -> str:
    return f"{name}-upper"


def writable_overlay(stage: Path, name: str, folder: Path, layers: tuple[str, ...] = ()) -> Overlay:
    overlay = Overlay(folder, layers, upper=upper_name(name), work=f"{name}-work")
    (stage / overlay.work).mkdir(parents=True)
    (stage / overlay.upper).mkdir()
    # The command sees this mode in place of the real folder's.
    (stage / overlay.upper).chmod(stat.S_IMODE(folder.stat().st_mode))
    return overlay


def unlock_stage(stage: Path) -> None:
    """Open the folders that the kernel leaves with no permissions."""
    for locked in stage.glob("*-work/work"):
        for folder in (locked, locked / "incompat", locked / "incompat/volatile"):
            with suppress(FileNotFoundError):
                folder.chmod(0o700)


def clear_stage(stage: Path) -> None:
    unlock_stage(stage)
    remove_tree(stage)


def forget_git_settings(home: Path) -> bool:
    """Remove what `git config --global` wrote, which would override the operator's settings unseen from then on."""
    found = False
    for parent, name in ((".", ".gitconfig"), (".config/git", "config")):
        with suppress(OSError):
            folder = paths.open_folder(home, parent)
            try:
                os.unlink(name, dir_fd=folder)
                found = True
            finally:
                os.close(folder)
    return found


def sizes(folders: Iterable[Path], *, shared: bool = False) -> Iterator[int]:
    """The size of each entry under the folders, where a folder counts for nothing. No link is followed.

    With `shared`, the hard links to a file each count for their share of it.
    """
    unvisited = list(map(str, folders))
    while unvisited:
        # A running command may remove what is being counted.
        with suppress(OSError), os.scandir(unvisited.pop()) as entries:
            for entry in entries:
                if is_folder := entry.is_dir(follow_symlinks=False):
                    unvisited.append(entry.path)
                status = None if is_folder else entry.stat(follow_symlinks=False)
                yield status.st_size // (status.st_nlink or 1 if shared else 1) if status else 0


def remove_tree(folder: Path) -> None:
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder)
    if folder.exists():
        # A namespace's root may enter all of the user's own folders, so no mode is changed through a planted link.
        as_root = ["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--dev-bind", "/", "/"]
        subprocess.run([*as_root, "rm", "-rf", "--", folder], env={"PATH": SYSTEM_PATH}, capture_output=True)
