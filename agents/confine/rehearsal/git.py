"""Runs read-only git queries for the index, refs, commits and blobs.

A repository's settings can make git run programs, so git only ever runs in the sandbox.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from agents.confine.credentials.stamps import Latest
from agents.confine.rehearsal.staged import Index
from agents.confine.sandbox.environment import search_path
from agents.confine.sandbox.process import run
from agents.confine.sandbox.view import Overlay, View
from agents.confine.sandbox.watchdog import Limits
from agents.confine.sandbox.worktrees import follow_pointer
from agents.confine.stopping import NEVER_STOPPED
from agents.errors import Failed

SECONDS = 30
LIMITS = Limits(output=64 << 20)
ENVIRONMENT = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
COMMITS_SHOWN = 20
MAX_REFS_NAMED = 1000

_indexes: Latest[Index] = Latest(16)


class GitFailed(Failed):
    """Git gave no answer. What was asked is then unknown, which is not the same as empty."""

    def __init__(self, folder: Path) -> None:
        advice = "If the operator's git is newer than the system's, its folder must be one of the seat's toolchains."
        super().__init__("git_failed", f"Git cannot read {folder}. Check it with `git status`. {advice}")


@dataclass(frozen=True)
class Git:
    """The git that commands get, over a read-only view. A question that it cannot answer raises `GitFailed`."""

    view: View

    @classmethod
    def before(cls, view: View) -> "Git":
        return cls._over(view, (Overlay(overlay.folder) for overlay in view.overlays))

    @classmethod
    def after(cls, view: View) -> "Git":
        return cls._over(view, (Overlay(each.folder, (each.upper, *each.layers)) for each in view.overlays))

    @classmethod
    def _over(cls, view: View, overlays: Iterable[Overlay]) -> "Git":
        # Not the command's own PATH, which the seat's variables may lead into the workspace.
        environment = {**ENVIRONMENT, "PATH": search_path(view.toolchains)}
        bare = replace(view, files={}, home=None, temporary=None, stores=())
        return cls(replace(bare, overlays=tuple(overlays), environment=environment))

    def with_settings(self, view: View) -> "Git":
        """Git as the view's command had it set up. Without this, no setting of the operator's shapes an answer."""
        variables = {name: value for name, value in view.environment.items() if name.startswith("GIT_CONFIG_")}
        return Git(replace(self.view, environment={**self.view.environment, **variables}, files=view.files))

    def switches(self, folder: Path, prefix: str) -> set[str]:
        """The settings with this prefix that are on, without the prefix."""
        question = ("config", "--type=bool", "--get-regexp", f"^{re.escape(prefix)}")
        rows = (line.partition(" ") for line in self._text(folder, *question, may_find_nothing=True).split("\n"))
        last = {key: value for key, _, value in rows}
        return {key.removeprefix(prefix) for key, value in last.items() if value == "true"}

    def unsigned_commits(self, folder: Path, tips: Iterable[str], known: Iterable[str]) -> list[str]:
        """Those that neither the known commits nor a remote has, newest first."""
        bounds = (*list(tips)[:MAX_REFS_NAMED], "--not", "--remotes", *list(known)[:MAX_REFS_NAMED])
        commits = self._text(folder, "rev-list", "--header", "--topo-order", "--ignore-missing", *bounds, "--")
        headers = (commit.partition("\n\n")[0] for commit in commits.split("\0") if commit)
        return [header.partition("\n")[0] for header in headers if "\ngpgsig" not in header]

    def unsigned_tags(self, folder: Path, refs: Iterable[str], *, lightweight: bool) -> list[str]:
        row = "%(refname:strip=2) %(objecttype) %(if)%(contents:signature)%(then)signed%(else)unsigned%(end)"
        listing = self._text(folder, "for-each-ref", f"--format={row}", *list(refs)[:MAX_REFS_NAMED])
        rows = (line.split(" ") for line in listing.split("\n") if line)
        return [name for name, kind, state in rows if (state == "unsigned" if kind == "tag" else lightweight)]

    def index(self, folder: Path) -> Index:
        return Index(self._ask(folder, "ls-files", "--stage", "-v", "-z"))

    def refs(self, folder: Path) -> dict[str, str]:
        """Where each ref points. HEAD points to a ref's name, unless it is detached."""
        listing = self._text(folder, "show-ref", "--head", may_find_nothing=True)
        rows = (line.partition(" ") for line in listing.split("\n") if line)
        refs = {name: target for target, _, name in rows}
        if branch := self._text(folder, "symbolic-ref", "--quiet", "HEAD", may_find_nothing=True):
            refs["HEAD"] = branch
        return refs

    def commits(self, folder: Path, tips: Iterable[str], known: Iterable[str]) -> str:
        """The newest commits that the tips have and the known ones lack, each with the paths that it changes."""
        options = ("--no-show-signature", "--no-ext-diff", "--name-status", "--format=%h %s", f"-{COMMITS_SHOWN}")
        return self._text(folder, "log", *options, "--ignore-missing", *tips, "--not", *known, "--")

    def versions(self, folder: Path, path: str) -> set[str]:
        """The blobs that the path has had in any commit that a ref or a reflog leads to."""
        options = ("--all", "--reflog", "--full-history", "-m", "--root", "--raw", "--no-abbrev", "--no-renames")
        listing = self._text(folder, "log", *options, "--no-show-signature", "--format=", "--", f":(literal){path}")
        return set(re.findall(r"(?m)^:\d+ \d+ \w+ (\w+) ", listing))

    def has_filter(self, folder: Path, path: str) -> bool:
        """Whether a filter, such as one that encrypts, may stand between the file and what git stores of it."""
        try:
            answer = self._ask(folder, "check-attr", "--cached", "-z", "filter", "--", path)
        except GitFailed:
            return True
        return not answer.endswith((b"\0unspecified\0", b"\0unset\0"))

    def blob(self, folder: Path, name: str) -> bytes | None:
        """None unless git has the object, and its content fits its name."""
        try:
            content = self._ask(folder, "cat-file", "blob", name)
        except GitFailed:
            return None
        return content if is_blob(content, name) else None

    def _text(self, folder: Path, *arguments: str, may_find_nothing: bool = False) -> str:
        return self._ask(folder, *arguments, may_find_nothing=may_find_nothing).decode(errors="replace").strip()

    def _ask(self, folder: Path, *arguments: str, may_find_nothing: bool = False) -> bytes:
        """Some of git's commands exit with 1 when they find nothing, and with 128 when they fail."""
        # With the root as both working tree and working folder, no path is taken as relative to a subfolder.
        git = ["git", "-C", "/", "--work-tree=/", f"--git-dir={folder}", "-c", "core.fsmonitor=false"]
        command = f"{shlex.join([*git, '-c', 'core.quotePath=false', *arguments])} 2>/dev/null"
        printed = bytearray()
        ending = run(self.view, command, seconds=SECONDS, limits=LIMITS, cancelled=NEVER_STOPPED, output=printed.extend)
        if ending.excess or ending.exit_code not in ((0, 1) if may_find_nothing else (0,)):
            raise GitFailed(folder)
        return bytes(printed)


def own_folder(repository: Path) -> Path:
    """The folder that holds a working tree's index."""
    return follow_pointer(repository / ".git") or repository / ".git"


def tracked(git: Git, folder: Path) -> Index:
    """The index as it really is now, asked of git only once for each version of it. May raise `GitFailed`."""
    try:
        status = (folder / "index").stat()
    except (FileNotFoundError, NotADirectoryError):
        return Index()
    except OSError as error:
        raise GitFailed(folder) from error
    sight = (*(overlay.folder for overlay in git.view.overlays), *git.view.toolchains)
    return _indexes.get((folder, sight), (status.st_ino, status.st_size, status.st_ctime_ns), lambda: git.index(folder))


def maybe_tracked(paths: set[str], workspace: Path, git: Git) -> frozenset[str]:
    """Those of the paths that git tracks, or all of them if it cannot say."""
    try:
        return frozenset(paths and filter(tracked(git, own_folder(workspace)).get, paths))
    except GitFailed:
        return frozenset(paths)


def is_blob(content: bytes, name: str) -> bool:
    return blob_name(content, "sha1" if len(name) == 40 else "sha256") == name


def blob_name(content: bytes, object_format: str) -> str:
    return hashlib.new(object_format, b"blob %d\0%b" % (len(content), content)).hexdigest()
