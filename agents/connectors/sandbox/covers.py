"""Finds, at any depth of a folder that a connector is shown, what to hide and what to keep read-only.

Dependency folders are not searched. A folder's names are judged once, and again only when it has changed.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agents.confine import floor
from agents.confine.autorun import AutorunPaths
from agents.confine.credentials.names import may_hold_credentials
from agents.confine.rehearsal import folders
from agents.confine.rehearsal.folders import Listing
from agents.confine.rehearsal.hidden import find_hidden
from agents.confine.suspects import Suspects, read_small
from vault.secretfiles import secret_values, text_of

# In `.git`: where a repository, its submodules and its worktrees keep their settings.
_GIT_FOLDERS = ("*", "modules/*/*", "modules/*/*/*", "worktrees/*/*", "objects/info/*")


def credentials(folder: Path) -> Iterator[Path]:
    """What a command does not see in a workspace, and files such as `.mcp.json` if they do hold a secret."""
    listings = folders.survey(folder)
    for found in find_hidden(folder, listings, None):
        repository = Suspects(folder / found.repository)
        if found.is_folder or repository.hides(found.path.removeprefix(found.repository)):
            yield folder / found.path
    for prefix, listing in listings.items():
        for path in _notable(prefix, listing):
            is_other = may_hold_credentials(path) and not floor.is_credential(path)
            if is_other and secret_values(path, text_of(read_small(folder, path) or b"")):
                yield folder / path


def run_outside(folder: Path) -> Iterator[Path]:
    """What some program outside the sandbox will later run or obey."""
    for prefix, listing in folders.survey(folder).items():
        for path in filter(floor.is_autorun, _notable(prefix, listing)):
            if os.path.basename(path) == ".git":
                yield from AutorunPaths(folder / prefix).named()
            # A repository's own folder must take commits. Only its hooks and settings are guarded.
            if os.path.basename(path) == ".git" and (folder / path).is_dir():
                yield from _git_settings(folder / path)
            elif not floor.is_autorun(prefix):
                yield folder / path


def _git_settings(git: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from (path for pattern in _GIT_FOLDERS for path in git.glob(pattern) if floor.is_git_setting(path.name))


def _notable(prefix: str, listing: Listing) -> list[str]:
    if (found := listing.findings.get(_notable)) is None:
        paths = (prefix + name for name in listing.names)
        found = listing.findings[_notable] = [
            each for each in paths if floor.is_autorun(each) or may_hold_credentials(each)
        ]
    return list(found)
