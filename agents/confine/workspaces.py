"""Checks that a folder may be a workspace: it must not contain the home folder or overlap the data folder."""

import os
from pathlib import Path

from agents.errors import Invalid


def check(path: str, data_folder: Path) -> Path:
    """The real path of a folder that may be a workspace."""
    expanded = os.path.expanduser(path)
    if not os.path.isabs(expanded):
        raise _unfit(path, "is not an absolute path. Give one that starts with / or ~")
    if not os.path.isdir(expanded):
        raise _unfit(path, "is not an existing folder. Create it first, or check the spelling")
    real = Path(expanded).resolve()
    if _holds(real, Path.home()):
        raise _unfit(path, "takes in the whole home folder. Choose the folder of one project")
    if _holds(real, data_folder) or _holds(data_folder, real):
        raise _unfit(path, f"overlaps Seatwarden's data folder, {data_folder}. Choose a folder apart from it")
    return real


def _holds(outer: Path, inner: Path) -> bool:
    # Compared by identity, since a bind mount or a file system that ignores case gives one folder several names.
    inner = inner.resolve()
    return outer.exists() and any(os.path.exists(place) and place.samefile(outer) for place in (inner, *inner.parents))


def _unfit(path: str, reason: str) -> Invalid:
    return Invalid("bad_workspace", f"The workspace {path} {reason}.")
