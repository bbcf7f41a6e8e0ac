"""Finds workspace paths that are run automatically outside the sandbox although their names do not show it.

Examples are the folder that git's `core.hooksPath` names, and a script that a hook calls. The floor checks only names,
while this module inspects the workspace. It runs no program: git's settings are read as text, and matched too widely
rather than too narrowly.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agents.confine import floor, hook_scripts
from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.worktrees import git_folders
from agents.policy.touches import Effect, Touch

MAX_SETTINGS_BYTES = 1 << 20
_RUN = ("hookspath", "fsmonitor")
_SCRIPTS_AT_TOP = (".envrc", ".husky", ".githooks")
_NAMED_PATH = re.compile(
    r'(?:^|\])[ \t]*(hookspath|fsmonitor|path|\w+file|template\w*|skiplist)[ \t]*=[ \t]*(?:"(.*?)"|([^#;\n]*))',
    re.I | re.M,
)


@dataclass(frozen=True)
class AutorunPaths:
    workspace: Path

    def marked(self, touch: Touch) -> Touch:
        """The touch, always asked if it changes such a path."""
        return (
            floor.autorun_touch(touch)
            if touch.scope and touch.effect is Effect.CHANGE and self._holds(touch.target)
            else touch
        )

    def _holds(self, path: str) -> bool:
        # A folder on the way counts too, since a link could take its place.
        folded = f"{path.casefold()}/"
        places, spellings = self._places, {folded}
        if (in_main := floor.outside_agent_worktrees(folded)) != folded:
            # The agent's settings folder does not count for a checkout inside it, but that one's own hooks do.
            places -= {folded.partition("/")[0] + "/"} if floor.is_autorun(folded.partition("/")[0]) else set()
            spellings |= {in_main} - {""}
        leads_there = any(name.startswith(place) or place.startswith(name) for place in places for name in spellings)
        return leads_there or self._configures_repository(path)

    def _configures_repository(self, path: str) -> bool:
        """Git takes any folder with a HEAD for a repository, whatever it is called."""
        parts = path.split("/")
        settings = (depth for depth, name in enumerate(parts) if floor.is_git_setting(name))
        return ".git" not in parts and any(
            os.path.lexists(self.workspace.joinpath(*parts[:at], "HEAD")) for at in settings
        )

    def named(self) -> list[Path]:
        """What git's settings, the workspace's top and the hooks name, and the links there. They need not exist."""
        own, shared = git_folders(self.workspace)
        settings = (*gitconfig.system_files(), *gitconfig.global_files(), shared / "config", own / "config.worktree")
        by_key = list(self._named_by(*settings))
        top = frozenset(entry.name for entry in _entries(self.workspace) if entry.name != ".git")
        named = [shared / "hooks", gitconfig.xdg_folder(), *(place for _, place in by_key)]
        named += [self.workspace / name for name in top if floor.is_autorun(name)]
        listings = {place: _entries(place) for place in named}
        links = [Path(entry) for entries in listings.values() for entry in entries if entry.is_symlink()]
        run = [shared / "hooks", *(place for key, place in by_key if key in _RUN)]
        run += [self.workspace / name for name in _SCRIPTS_AT_TOP if name in top]
        hooks = [Path(entry) for place in run for entry in listings[place] if not entry.name.endswith(".sample")]
        return [*named, *links, *hook_scripts.called_by([*run, *hooks], self.workspace, top)]

    @cached_property
    def _places(self) -> frozenset[str]:
        inside = f"{self.workspace}/"
        real = map(os.path.realpath, self.named())
        return frozenset(f"{place.removeprefix(inside).casefold()}/" for place in real if place.startswith(inside))

    def _named_by(self, *settings: Path) -> Iterator[tuple[str, Path]]:
        """The settings, those that they include, and the hooks that any of them names, each after its key."""
        unread, seen = list(settings), set()
        while unread:
            file = unread.pop()
            if (real := os.path.realpath(file)) in seen:
                continue
            seen.add(real)
            yield "path", file
            for key, quoted, plain in _NAMED_PATH.findall(_text(file)):
                value = os.path.expanduser(quoted or plain.strip())
                if key.lower() == "path":
                    unread.append(file.parent / value)
                # A file that is named by its full path is copied into sandboxes, wherever a link in its place leads.
                elif key.lower() in _RUN or os.path.isabs(value):
                    yield key.lower(), self.workspace / value


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def _text(file: Path) -> str:
    try:
        if not file.is_file():
            return ""
        with file.open("rb") as stream:
            return os.fsdecode(stream.read(MAX_SETTINGS_BYTES)).replace("\0", "")
    except OSError:
        return ""
