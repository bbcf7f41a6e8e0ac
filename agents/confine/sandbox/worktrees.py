"""Finds the parts of a repository that lie outside its workspace: its git folder, borrowed objects, other worktrees.

A `.git` file cannot name a repository that does not name it back.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from agents.confine.sandbox import gitconfig

POINTER_BYTES = 4096
# Git's own limit.
MAX_ALTERNATES_DEPTH = 5
MAX_WORKTREES = 200
# Git keeps a worktree registered while its `.git` exists, and neither works in it nor removes it while that is invalid.
PLACEHOLDER = "This worktree lies outside the sandbox.\n"


def git_folder(workspace: Path) -> str:
    """The git folder of a linked worktree or a submodule, or "" unless the workspace is one and that lies outside."""
    workspace = workspace.resolve()
    own = follow_pointer(workspace / ".git")
    if own is None or own.is_relative_to(workspace):
        return ""
    # The main folder is taken from where the entry lies, not from its `commondir`, which could name any repository.
    if own.parent.name == "worktrees" and follow_pointer(own / "gitdir") == workspace / ".git":
        main = own.parent.parent
    elif _working_tree(own) == workspace:
        main = own
    else:
        return ""
    return "" if workspace.is_relative_to(main) or not (main / "objects").is_dir() else str(main)


def git_folders(workspace: Path) -> tuple[Path, Path]:
    """The folder with a working tree's own index, and the one that it shares with the repository's other worktrees."""
    own = follow_pointer(workspace / ".git") or Path(os.path.realpath(workspace / ".git"))
    return own, follow_pointer(own / "commondir") or own


def borrowed_objects(objects: Path, depth: int = MAX_ALTERNATES_DEPTH) -> Iterator[Path]:
    """The object folders that `clone --shared` or `--reference` left a repository to depend on.

    A change to the list always asks. A link on the way to it, or to what it names, would get round that.
    """
    listing = objects / "info/alternates"
    if not depth or not os.path.isfile(listing) or not _has_no_link(listing):
        return
    try:
        with listing.open("rb") as stream:
            lines = os.fsdecode(stream.read(POINTER_BYTES)).replace("\0", "").split("\n")
    except OSError:
        return
    for lender in {Path(os.path.normpath(objects / line)) for line in lines if line} - {objects}:
        is_store = lender.name == "objects" and os.path.isdir(lender) and os.path.isfile(lender.with_name("HEAD"))
        if is_store and _has_no_link(lender):
            yield lender
            yield from borrowed_objects(lender, depth - 1)


def linked_worktrees(shared: Path) -> Iterator[Path]:
    """The `.git` file of each of a repository's linked worktrees that still exists, as the repository spells it."""
    try:
        entries = sorted((shared / "worktrees").iterdir())
    except OSError:
        return
    yield from filter(None, map(_git_file, entries[:MAX_WORKTREES]))


def other_worktree(root: Path, name: str, workspace: Path, *, removed: bool) -> Path | None:
    """The worktree outside the workspace that a change of this file would unregister or put out of step, if any."""
    if name.rpartition("/")[2] not in (("index", "gitdir", "commondir", "HEAD") if removed else ("index", "gitdir")):
        return None
    path = root / name
    if path.parent.parent.name == "worktrees" and (file := _git_file(path.parent)):
        return None if Path(os.path.realpath(file)).is_relative_to(workspace) else file.parent
    own, shared = git_folders(workspace)
    return shared.parent if path.parent == shared != own and not shared.is_relative_to(workspace) else None


def follow_pointer(file: Path) -> Path | None:
    """Where one of git's one-line files points, or None if it is no such file."""
    target = _pointer(file)
    return target and Path(os.path.realpath(target))


def _pointer(file: Path) -> Path | None:
    try:
        if file.is_symlink() or not file.is_file():
            return None
        with file.open("rb") as stream:
            target = os.fsdecode(stream.readline(POINTER_BYTES)).removeprefix("gitdir: ").rstrip("\r\n")
    except (OSError, ValueError):
        return None
    return None if "\0" in target else file.parent / target


def _git_file(entry: Path) -> Path | None:
    file = _pointer(entry / "gitdir")
    if file is None or file.name != ".git" or not os.path.isfile(file := Path(os.path.normpath(file))):
        return None
    return file


def _working_tree(folder: Path) -> Path | None:
    """The working tree that a submodule's git folder names."""
    try:
        settings = dict((*gitconfig.read(folder / "config"), *gitconfig.read(folder / "config.worktree")))
    except (OSError, ValueError):
        return None
    named = settings.get("core.worktree")
    return Path(os.path.realpath(folder / named)) if named else None


def _has_no_link(path: Path) -> bool:
    return os.path.realpath(path) == str(path)
