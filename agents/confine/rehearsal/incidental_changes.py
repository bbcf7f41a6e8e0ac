"""Drops what a command leaves behind by merely looking: its caches.

Only a fixed list counts as a cache. Being ignored by git does not make a file disposable.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from agents.confine.entries import is_folder
from agents.confine.journal import Change
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.git import Git, maybe_tracked

CACHE = re.compile(
    r"""(.*?/)??
    ( __pycache__ | \.pytest_cache | \.mypy_cache | \.ruff_cache | \.hypothesis | \.eslintcache | \.stylelintcache
    | node_modules/\.(cache|vite|vite-temp|vitest) | target/\.rustc_info\.json
    )(?=/|\Z)""",
    re.VERBOSE | re.DOTALL,
)
LFS_STORE = re.compile(r"(.*/)?\.git/(modules/.+/)?lfs(/objects(/|\Z)|\Z)")
LFS_SCRATCH = re.compile(r"(.*/)?\.git/(modules/.+/)?lfs/(tmp|cache|logs)(/|\Z)")


def without_caches(changes: Sequence[Change], workspace: Path, git: Git) -> list[Change]:
    """A cache does count when it is removed whole or tracked, and so then do the folders that lead to it."""
    caches = {change: found[0] for change in changes if (found := CACHE.match(change.path))}
    if not caches:
        return list(changes)
    removed = {cache for change, cache in caches.items() if change.path == cache and _is_removal(change)}
    in_index = maybe_tracked({change.path for change in caches}, workspace, git)
    kept = {cache for change, cache in caches.items() if change.path in in_index} | removed
    return [change for change in changes if change not in caches or caches[change] in kept]


def without_lfs_scratch(changes: Sequence[Change], among: ChangeSet, *, offline: bool) -> list[Change]:
    """Git LFS stores a copy of each edited file that `git status` looks at. It does so again when the file is added."""
    kept = [change for change in changes if change.before or not LFS_SCRATCH.match(among.name(change))]
    only_copies = all(change.before is None and LFS_STORE.match(among.name(change)) for change in kept)
    return [] if offline and only_copies else kept


def _is_removal(change: Change) -> bool:
    return change.after is None or (is_folder(change.before) and not is_folder(change.after))
