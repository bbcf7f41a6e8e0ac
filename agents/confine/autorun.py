"""Finds workspace paths that are run automatically outside the sandbox although their names do not show it.

An example is the folder that git's `core.hooksPath` names. The floor checks only names, while this module inspects the
workspace. It runs no program: git's settings are read as text, and matched too widely rather than too narrowly.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agents.confine import floor
from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.worktrees import git_folders
from agents.policy.touches import Effect, Touch

MAX_SETTINGS_BYTES = 1 << 20
_RUN = ("hookspath", "fsmonitor")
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
        """The places that git's settings and the workspace's top name, and the links in them. They need not exist."""
        own, shared = git_folders(self.workspace)
        settings = (*gitconfig.system_files(), *gitconfig.global_files(), shared / "config", own / "config.worktree")
        named = [shared / "hooks", gitconfig.xdg_folder(), *self._named_by(*settings)]
        top = (entry.name for entry in _entries(self.workspace) if entry.name != ".git")
        named += [self.workspace / name for name in top if floor.is_autorun(name)]
        return named + [Path(entry) for place in named for entry in _entries(place) if entry.is_symlink()]

    @cached_property
    def _places(self) -> frozenset[str]:
        inside = f"{self.workspace}/"
        real = map(os.path.realpath, self.named())
        return frozenset(f"{place.removeprefix(inside).casefold()}/" for place in real if place.startswith(inside))

    def _named_by(self, *settings: Path) -> Iterator[Path]:
        """The settings, those that they include, and the hooks that any of them names."""
        unread, seen = list(settings), set()
        while unread:
            file = unread.pop()
            if (real := os.path.realpath(file)) in seen:
                continue
            seen.add(real)
            yield file
            for key, quoted, plain in _NAMED_PATH.findall(_text(file)):
                value = os.path.expanduser(quoted or plain.strip())
                if key.lower() == "path":
                    unread.append(file.parent / value)
                # A file that is named by its full path is copied into sandboxes, wherever a link in its place leads.
                elif key.lower() in _RUN or os.path.isabs(value):
                    yield self.workspace / value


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
