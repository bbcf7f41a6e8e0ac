"""Builds a draft's own git folder from that of a repository, a linked worktree or a submodule.

It gets the refs, the index, the hooks, and the settings that hold no credential. It gets no stash, reflog or other
worktree. Its objects are borrowed from a read-only layer.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agents.confine import entries, git_layout
from agents.confine.draft import private_objects
from agents.confine.draft.bounded import BoundedFiles
from agents.confine.draft.layer_parts import Part
from agents.confine.draft.plumbing import GitRefused, Plumbing, lines, quoted, zero_ended
from agents.confine.draft.private_objects import LeftOut
from agents.confine.draft.store import SHARED_OBJECTS, git_prefix
from agents.confine.gitdb.index import ASSUME_VALID, SKIP_WORKTREE, Index
from agents.confine.gitdb.repository import Fact, Repository
from agents.confine.projection import Projection
from agents.confine.sandbox import git_keys, gitconfig, worktrees
from agents.confine.sandbox.git_files import refusal
from agents.confine.sandbox.gitconfig import Setting
from vault.redactor import Redactor

MAX_INCLUDE_DEPTH = 10

_SHARED_FILES = ("shallow", "info/exclude", "info/attributes")
_OF_THE_LAYOUT = re.compile(r"core\.(bare|worktree)|extensions\.(worktreeconfig|refstorage|relativeworktrees)")
_PROMISOR = re.compile(r"remote\..+\.promisor|extensions\.partialclone")
_USER_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@")
_PASSING_OBJECTS = re.compile(r"objects/(info|pack/multi-pack-index.*|(.*/)?(\.tmp-|tmp_|incoming-).*)")


@dataclass(frozen=True)
class GitFolder:
    """The repository of one working tree, read as files. No link is followed, and no setting obeyed."""

    repository: Repository
    # The prefix of this working tree's own HEAD and index, which is "" unless it is a linked worktree.
    worktree: str = ""
    # An agent has had it, so nothing that it names outside the draft is believed.
    is_draft: bool = False

    @classmethod
    def of(cls, workspace: Path, tree: str = "", *, is_draft: bool = False) -> "GitFolder | None":
        """That of the working tree with this prefix. A pointer counts only if it leads to the workspace's own."""
        if is_draft or entries.is_folder(entries.inspect(workspace, f"{tree}.git")):
            files = BoundedFiles() if is_draft else Projection()
            prefix = git_prefix(workspace, tree) if is_draft else f"{tree}.git/"
            found = cls(Repository(files, workspace, prefix), is_draft=is_draft)
            return found if found.repository.exists() else None
        own, common = worktrees.git_folders(workspace / tree)
        homes = filter(None, (str(workspace), worktrees.git_folder(workspace)))
        home = next((Path(home) for home in homes if common.is_relative_to(home)), None)
        if home is None or own not in (common, common / "worktrees" / own.name):
            return None
        prefix = "" if common == home else f"{common.relative_to(home)}/"
        found = cls(Repository(Projection(), home, prefix), "" if own == common else f"worktrees/{own.name}/")
        return found if found.repository.exists() else None

    @property
    def path(self) -> Path:
        return self.repository.root / self.repository.prefix

    @property
    def object_format(self) -> str:
        return "sha256" if self.repository.id_bytes == 32 else "sha1"

    @property
    def branch(self) -> str:
        return self.repository.branch(self.worktree)

    @property
    def head(self) -> str:
        """The commit that is checked out, or "" if there is none yet."""
        value = self.repository.refs.get(self.branch or f"{self.worktree}HEAD", "")
        return value if git_layout.is_object_id(value) else ""

    @property
    def refs(self) -> dict[str, str]:
        shared = self.repository.refs.items()
        return {name: value for name, value in shared if name.startswith("refs/") and name != "refs/stash"}

    @cached_property
    def index_files(self) -> dict[str, bytes]:
        """The index, and the shared parts of one that is split."""
        names = [name for name in self.repository.names(self.worktree) if name.startswith("sharedindex.")]
        found = {name: self.repository.read(self.worktree + name) for name in ("index", *names)}
        return {name: data for name, data in found.items() if data}

    @cached_property
    def tracked(self) -> dict[str, bytes]:
        """The blob that is staged for each path."""
        return {os.fsdecode(row.path): row.blob for row in self._index.rows()}

    @cached_property
    def skipped(self) -> set[str]:
        """The paths that git takes for unchanged whatever becomes of them. A sparse index has folders among them."""
        return {os.fsdecode(row.path).rstrip("/") for row in self._index.flagged() if row.extended & SKIP_WORKTREE}

    @cached_property
    def assumed(self) -> set[str]:
        """The paths that are marked with `--assume-unchanged`."""
        return {os.fsdecode(row.path) for row in self._index.flagged() if row.flags & ASSUME_VALID}

    @cached_property
    def _index(self) -> Index:
        return self.repository.index(f"{self.worktree}index", self.index_files.get("index")) or Index()

    @property
    def object_folders(self) -> list[Path]:
        return [self.path / "objects", *worktrees.borrowed_objects(self.path / "objects")]

    def settings(self) -> list[Setting]:
        names = ("config", f"{self.worktree}config.worktree")
        depth = 0 if self.is_draft else MAX_INCLUDE_DEPTH
        return [setting for name in names for setting in _expanded(self.repository.text(name), self.path, depth)]

    @property
    def is_busy(self) -> bool:
        """Whether a merge, rebase or bisection is under way, in the middle of which no branch may move."""
        return bool(self.repository.fact(Fact.OPERATION, f"{self.worktree}HEAD"))

    @property
    def is_partial(self) -> bool:
        return any(_PROMISOR.fullmatch(setting.key) for setting in self.settings())

    def write_index(self, folder: Path) -> None:
        """With the original's time, by which git knows the entries that were too fresh to be trusted."""
        written = self.repository.inspect(f"{self.worktree}index")
        for name, data in self.index_files.items():
            (folder / name).write_bytes(data)
            if written and written.mtime_ns:
                os.utime(folder / name, ns=(written.mtime_ns, written.mtime_ns))


def _expanded(text: str, folder: Path, depth: int) -> Iterator[Setting]:
    """The settings in the text, and in the files that it includes down to this depth."""
    with suppress(ValueError):
        for setting in gitconfig.parse(text):
            if not git_keys.INCLUDE.fullmatch(setting.key):
                yield setting
            elif setting.key == "include.path" and depth:
                file = folder / os.path.expanduser(setting.value or "")
                with suppress(OSError, ValueError):
                    yield from _expanded(gitconfig.render(gitconfig.read(file)), file.parent, depth - 1)


def copy(source: GitFolder, target: Path, unseen: Collection[str], redactor: Redactor, shared: Path | None) -> None:
    """Make the git folder `target`. Git there takes the tracked files that are `unseen` for unchanged.

    `shared` is where the sandbox shows the objects that it borrows, if they cannot be moved from there.
    """
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (target / name).mkdir(parents=True)
    repository = source.repository
    files = {name: repository.read(name) for name in _SHARED_FILES}
    files["info/sparse-checkout"] = repository.read(f"{source.worktree}info/sparse-checkout")
    files["HEAD"] = lines([repository.refs.get(f"{source.worktree}HEAD", "ref: refs/heads/main")])
    files["packed-refs"] = lines(
        f"{value} {name}" for name, value in source.refs.items() if git_layout.is_object_id(value)
    )
    files |= {name: lines([value]) for name, value in source.refs.items() if value.startswith("ref: ")}
    files["config"] = os.fsencode(gitconfig.render(_without_credentials(source.settings(), redactor)))
    # GitPython's own reader, which aider uses, finds only an absolute path. Git sees that both name one folder.
    absolute = [os.fsdecode(quoted(str(shared))) if "\n" in str(shared) else str(shared)] if shared else []
    # A parent draft may have moved a submodule away from the path by which its objects are kept.
    inherited = repository.lines("objects/info/alternates") if source.is_draft else []
    files["objects/info/alternates"] = lines(dict.fromkeys([f"../{SHARED_OBJECTS}", *absolute, *inherited]))
    # With this beside them, the objects count as a repository's wherever borrowed ones are looked for.
    files[SHARED_OBJECTS.replace("objects", "HEAD")] = files["HEAD"]
    for name, data in files.items():
        if data:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(data)
    (target / SHARED_OBJECTS).mkdir()
    source.write_index(target)
    _copy_hooks(repository, target / "hooks", redactor)
    if unseen and (index := index_skipping(source, unseen, target.parent)):
        (target / "index").write_bytes(index)


def index_skipping(source: GitFolder, unseen: Collection[str], scratch: Path) -> bytes | None:
    """Its index, with these files marked as unchanged whatever becomes of them. None if one of them is in conflict."""
    with _scratch(scratch) as folder, suppress(GitRefused):
        git = Plumbing.make(Path(folder), source.object_format, [] if source.is_draft else source.object_folders)
        source.write_index(git.own)
        git.run("update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin", given=zero_ended(unseen))
        return (git.own / "index").read_bytes()
    return None


def object_parts(source: GitFolder, tree: str, scratch: Path, secret_blobs: Collection[str], apart: str) -> list[Part]:
    """What a layer needs for the git folder of the working tree with this prefix. `scratch` is the new draft's.

    They go into that git folder, unless a place `apart` is given. Git LFS finds its own there as git does.
    """
    private = _private_objects(source, scratch, secret_blobs)
    root, prefix = source.repository.root, source.repository.prefix

    def leaves_out(folder: str, name: str) -> bool:
        name = (folder + name).removeprefix(prefix)
        return name.partition(".")[0] in private.files or bool(_PASSING_OBJECTS.fullmatch(name))

    place = f"{apart}/objects" if apart else f"{tree}.git/{SHARED_OBJECTS}"
    large_files = f"{apart or f'{tree}.git'}/lfs/objects"
    lenders = [] if source.is_draft else source.object_folders[1:]
    lenders += [private.replacement / "objects"] if private.replacement else []
    return [
        Part(root, f"{prefix}objects", place, leaves_out, is_copied=source.is_draft),
        *(Part(lender.parent, "objects", place, leaves_out) for lender in lenders),
        Part(root, f"{prefix}lfs/objects", large_files, leaves_out, is_copied=source.is_draft),
    ]


def _scratch(folder: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=folder, prefix=".seatwarden-")


def _private_objects(source: GitFolder, scratch: Path, secret_blobs: Collection[str]) -> LeftOut:
    if source.is_draft:
        return LeftOut()
    commits = {value for value in (source.head, *source.refs.values()) if git_layout.is_object_id(value)}
    with _scratch(scratch) as folder:
        shallow = source.repository.read("shallow") or b""
        git = Plumbing.make(Path(folder), source.object_format, source.object_folders, shallow)
        staged = {blob.hex() for blob in source.tracked.values()}
        tips = [
            *private_objects.stashes_of(source.repository),
            *private_objects.discarded_credentials(git, source.repository, source.object_folders, commits, staged),
            *(git.sizes(secret_blobs) if secret_blobs else ()),
        ]
        if not tips:
            return LeftOut()
        names = private_objects.only_under(git, source.path, tips, commits, staged)
        return private_objects.without(git, names, source.object_folders, scratch.parent) if names else LeftOut()


def _without_credentials(settings: list[Setting], redactor: Redactor) -> Iterator[Setting]:
    yield Setting("core.bare", "false")
    for key, value in settings:
        if value and key.endswith(("url", "insteadof")) and value.startswith(("http://", "https://")):
            value = _USER_IN_ADDRESS.sub("", value)
        setting = Setting(key, value)
        if _OF_THE_LAYOUT.fullmatch(key) or git_keys.is_irrelevant(setting):
            continue
        if not git_keys.holds_credential(setting, redactor):
            if git_keys.is_known(setting) or key.startswith("extensions."):
                yield setting
        elif git_keys.FILTER.fullmatch(key):
            # With no filter, git would store the raw content.
            yield Setting(key, refusal("This filter stays outside the draft because it may hold a credential."))


def _copy_hooks(repository: Repository, hooks: Path, redactor: Redactor) -> None:
    for name in repository.names("hooks"):
        entry = None if name.endswith(".sample") else repository.inspect(f"hooks/{name}")
        if entry and entry.type is entries.Type.LINK:
            (hooks / name).symlink_to(entry.content)
        elif entry and (data := repository.read(f"hooks/{name}")) is not None:
            if git_keys.shows_credential(data.decode(errors="replace"), redactor):
                reason = f"The hook {name} stays outside the draft because it may hold a credential."
                data = os.fsencode(f"#!/bin/sh\n{refusal(reason)}\n")
            (hooks / name).write_bytes(data)
            (hooks / name).chmod(entry.mode)
