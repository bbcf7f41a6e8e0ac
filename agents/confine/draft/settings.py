"""Reads the git settings that hold for the operator in one working tree.

Git decides the conditional includes itself. It only lists the settings, and runs nothing that they name.
"""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.view import SYSTEM_PATH

MAX_SECONDS = 10
_PLACES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def of(folder: Path) -> dict[str, str]:
    """Without the folder, they are the machine's and the user's. `folder` is never a draft's."""
    environment = {"PATH": SYSTEM_PATH, **{name: os.environ[name] for name in _PLACES if name in os.environ}}
    with suppress(OSError, subprocess.TimeoutExpired):
        printed = subprocess.run(
            ["git", "config", "--list", "-z"],
            cwd=folder if folder.is_dir() else "/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=MAX_SECONDS,
        ).stdout
        rows = (row.partition("\n") for row in os.fsdecode(printed).split("\0") if row)
        return {key: value if has_value else "true" for key, has_value, value in rows}
    return {}


def named_file(settings: dict[str, str], folder: Path, key: str, default: str) -> Path:
    """The file that a setting names, or else the one of that `default` name among the user's settings."""
    return folder / os.path.expanduser(settings[key]) if settings.get(key) else gitconfig.xdg_folder() / default
