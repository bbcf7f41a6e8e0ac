"""Finds the store that the operator's pnpm uses for a workspace.

Pnpm records the store's path in `node_modules` and refuses to go on with another, so the sandbox must use the same one.
"""

import os
import re
from pathlib import Path

from agents.confine.sandbox.small_files import read_small

MARKERS = ("pnpm-lock.yaml", "pnpm-workspace.yaml", "node_modules/.modules.yaml")
# The record is YAML or JSON, by pnpm's version.
_RECORDED = re.compile(r"""^\s*"?storeDir"?: ["']?(.+?)["']?,?$""", re.MULTILINE)
_SETTING = re.compile(r"""^\s*store-dir\s*=\s*["']?(.+?)["']?\s*$""", re.MULTILINE)
_VERSION = re.compile(r"v\d+")


def is_used_in(workspace: Path) -> bool:
    return any(os.path.exists(workspace / marker) for marker in MARKERS)


def is_store(folder: Path) -> bool:
    return "store" in folder.name and any(folder.glob("v[0-9]*/files"))


def location(workspace: Path) -> Path:
    """The store, without the folder for its version. The workspace's own files can sway the answer."""
    home = Path.home()
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pnpm")
    sources = (
        *((_RECORDED, workspace / name) for name in ("node_modules/.modules.yaml", "pnpm-workspace.yaml")),
        *((_SETTING, file) for file in (workspace / ".npmrc", home / ".npmrc", settings / "rc")),
        (_RECORDED, settings / "config.yaml"),
    )
    for pattern, file in sources:
        if (found := pattern.search(read_small(file))) and found[1].isprintable():
            store = Path(os.path.normpath(workspace / os.path.expanduser(found[1])))
            return store.parent if _VERSION.fullmatch(store.name) else store
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    usual = Path(os.environ.get("PNPM_HOME") or data / "pnpm", "store")
    # Pnpm keeps a store on each file system, since it makes hard links.
    disk = _mount_of(workspace)
    return usual if disk in (_mount_of(usual), workspace, Path("/")) else disk / ".pnpm-store"


def _mount_of(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.ismount(folder))
