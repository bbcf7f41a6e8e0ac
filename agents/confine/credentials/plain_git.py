"""Runs git on a repository's data with nobody's settings, for questions that must be answered without a sandbox too.

Settings are what make git run programs. Git reads them from the common folder, and is given a stand-in for that,
which links to the objects and refs and has settings of its own.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.gitconfig import Setting
from agents.confine.sandbox.view import SYSTEM_PATH
from agents.confine.sandbox.worktrees import git_folders
from agents.policy import tool_folders

CHUNK = 1 << 20

_LINKED = ("objects", "refs", "packed-refs", "reftable", "logs", "shallow", "worktrees", "info")
_FORMAT_KEYS = ("extensions.objectformat", "extensions.refstorage")
_REFTABLE = Setting("extensions.refstorage", "reftable")
_SETTINGS = (
    Setting("core.repositoryformatversion", "1"),
    Setting("diff.autorefreshindex", "false"),
    # A format such as %G? would start these on what a commit holds.
    *(Setting(f"gpg.{kind}.program", "false") for kind in ("openpgp", "x509", "ssh")),
    # A submodule's own settings would be obeyed by the git that looks into it.
    Setting("diff.ignoresubmodules", "all"),
)
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}


class Unanswered(Exception):
    """Git is missing, failed or ran out of time. What it printed until then is true, but may not be all."""


@dataclass(frozen=True)
class PlainGit:
    workspace: Path
    # The top of the working tree, which may lie above or below the workspace.
    tree: Path
    # The folder with this tree's HEAD and index, and the one that it shares with other worktrees.
    own: Path
    common: Path

    @classmethod
    def of(cls, tree: Path, workspace: Path) -> "PlainGit":
        return cls(workspace, tree, *git_folders(tree))

    def output(
        self, arguments: Sequence[str], seconds: float, *, given: bytes = b"", folder: Path | None = None
    ) -> Generator[bytes, None, None]:
        """What git prints, in pieces. Closing the iterator ends git."""
        try:
            with tempfile.TemporaryDirectory(prefix="seatwarden-git-") as stand_in:
                yield from self._run(Path(stand_in), arguments, seconds, given, folder or self.tree)
        except OSError as error:
            raise Unanswered(error.strerror) from error

    def _run(
        self, stand_in: Path, arguments: Sequence[str], seconds: float, given: bytes, folder: Path
    ) -> Iterator[bytes]:
        formats = self._formats()
        self._furnish(stand_in, formats)
        (stand_in / "input").write_bytes(given)
        places = {"GIT_DIR": str(self.own), "GIT_COMMON_DIR": str(stand_in), "GIT_WORK_TREE": str(self.tree)}
        with (
            (stand_in / "input").open("rb") as stdin,
            subprocess.Popen(
                [self._program(_REFTABLE in formats), "--no-pager", *arguments],
                cwd=folder,
                env=_ENVIRONMENT | places,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as git,
        ):
            assert git.stdout
            timer = threading.Timer(seconds, git.kill)
            timer.start()
            try:
                while chunk := git.stdout.read(CHUNK):
                    yield chunk
                if git.wait():
                    raise Unanswered(f"git {arguments[0]} ended with the code {git.returncode}")
            finally:
                timer.cancel()
                git.kill()

    def _program(self, may_be_too_old: bool) -> str:
        """The system's git, unless it may be too old. The operator's PATH may lead into the workspace."""
        for folder in map(Path, os.get_exec_path() if may_be_too_old else ()):
            if folder.is_absolute() and (found := shutil.which("git", path=folder)):
                real = Path(found).resolve()
                if not any(map(self._agent_may_write, (folder, folder.resolve(), real))):
                    return found
        return shutil.which("git", path=SYSTEM_PATH) or "/usr/bin/git"

    def _agent_may_write(self, path: Path) -> bool:
        inside = path.is_relative_to(self.workspace) or path.is_relative_to(self.tree)
        return inside or not tool_folders.DEPENDENCY_FOLDERS.isdisjoint(path.parts)

    def _formats(self) -> list[Setting]:
        """The only settings that are taken from the repository: how it stores objects and refs."""
        try:
            return [setting for setting in gitconfig.read(self.common / "config") if setting.key in _FORMAT_KEYS]
        except (OSError, ValueError):
            return []

    def _furnish(self, stand_in: Path, formats: Sequence[Setting]) -> None:
        for name in _LINKED:
            if (self.common / name).exists():
                (stand_in / name).symlink_to(self.common / name)
        (stand_in / "config").write_bytes(os.fsencode(gitconfig.render([*_SETTINGS, *formats])))
