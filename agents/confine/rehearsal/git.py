"""Questions put to git. A repository's settings can make git run programs, so it only ever runs in the sandbox."""

import hashlib
import os
import re
import shlex
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents.confine.sandbox.process import run
from agents.confine.sandbox.view import SYSTEM_PATH, Overlay, View
from agents.confine.sandbox.watchdog import Limits
from agents.confine.sandbox.worktrees import follow_pointer

SECONDS = 30
LIMITS = Limits(output=64 << 20)
ENVIRONMENT = {"PATH": SYSTEM_PATH, "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
COMMITS_SHOWN = 20
UNSAFE_NAME = re.compile(r"(\A|/)\.{0,2}(/|\Z)")
INDEX_ROW = re.compile(r"(\S) (\d+) ([0-9a-f]+) (\d)\t(.+)", re.DOTALL)


class Staged(NamedTuple):
    flag: str
    mode: str
    blob: str
    stage: str


Index = Mapping[str, Staged]


@dataclass(frozen=True)
class Git:
    """Git over a read-only view. Each answer is None, or empty, where git failed."""

    # Not compared, so that what one action has learnt of an index serves the next.
    view: View = field(compare=False)

    @classmethod
    def before(cls, view: View) -> "Git":
        return cls._over(view, (Overlay(overlay.folder) for overlay in view.overlays))

    @classmethod
    def after(cls, view: View) -> "Git":
        return cls._over(view, (Overlay(each.folder, (each.upper, *each.layers)) for each in view.overlays))

    @classmethod
    def _over(cls, view: View, overlays: Iterable[Overlay]) -> "Git":
        return cls(replace(view, overlays=tuple(overlays), environment=ENVIRONMENT, files={}, home=None))

    def index(self, folder: Path) -> Index | None:
        listing = self._ask(folder, "ls-files", "--stage", "-v", "-z")
        if listing is None:
            return None
        rows = filter(None, map(INDEX_ROW.fullmatch, os.fsdecode(listing).split("\0")))
        # A command can write any index, so only a name that stays within the working tree is believed.
        return {row[5]: Staged(*row.groups()[:4]) for row in rows if not UNSAFE_NAME.search(row[5])}

    def refs(self, folder: Path) -> dict[str, str]:
        """Where each ref points. HEAD points to a ref's name, unless it is detached."""
        rows = (line.partition(" ") for line in self._text(folder, "show-ref", "--head").split("\n") if line)
        refs = {name: target for target, _, name in rows}
        if branch := self._text(folder, "symbolic-ref", "HEAD"):
            refs["HEAD"] = branch
        return refs

    def commits(self, folder: Path, tips: Iterable[str], known: Iterable[str]) -> str:
        """The newest commits that the tips have and the known ones lack, each with the paths that it changes."""
        options = ("--no-show-signature", "--no-ext-diff", "--name-status", "--format=%h %s", f"-{COMMITS_SHOWN}")
        return self._text(folder, "log", *options, "--ignore-missing", *tips, "--not", *known, "--")

    def blob(self, folder: Path, name: str) -> bytes | None:
        content = self._ask(folder, "cat-file", "blob", name)
        return content if content is not None and is_blob(content, name) else None

    def _text(self, folder: Path, *arguments: str) -> str:
        return (self._ask(folder, *arguments) or b"").decode(errors="replace").strip()

    def _ask(self, folder: Path, *arguments: str) -> bytes | None:
        # With the root as both working tree and working folder, no path is taken as relative to a subfolder.
        git = ["git", "-C", "/", "--work-tree=/", f"--git-dir={folder}", "-c", "core.fsmonitor=false"]
        command = f"{shlex.join([*git, '-c', 'core.quotePath=false', *arguments])} 2>/dev/null"
        printed = bytearray()
        never = threading.Event()
        ending = run(self.view, command, seconds=SECONDS, limits=LIMITS, cancelled=never, output=printed.extend)
        return None if ending.exit_code else bytes(printed)


def own_folder(repository: Path) -> Path:
    """The folder that holds a working tree's index."""
    return follow_pointer(repository / ".git") or repository / ".git"


def tracked(git: Git, folder: Path) -> Index:
    """The index as it really is now, asked of git only once for each version of it."""
    try:
        status = (folder / "index").stat()
    except OSError:
        return {}
    sight = (*(overlay.folder for overlay in git.view.overlays), *git.view.toolchains)
    return _tracked(git, folder, (sight, status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=16)
def _tracked(git: Git, folder: Path, version: object) -> Index:
    return git.index(folder) or {}


def is_blob(content: bytes, name: str) -> bool:
    algorithm = "sha1" if len(name) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest() == name
