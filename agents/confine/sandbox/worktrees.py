"""Finds a linked worktree's main git folder. A `.git` file cannot name a repository that does not name it back."""

import os
from pathlib import Path

POINTER_BYTES = 4096


def git_folder(workspace: Path) -> str:
    """The main git folder, or "" unless the workspace is a linked worktree of a repository outside it."""
    workspace = workspace.resolve()
    own = follow_pointer(workspace / ".git")
    # The main folder is taken from where the entry lies, not from its `commondir`, which could name any repository.
    if own is None or own.parent.name != "worktrees" or follow_pointer(own / "gitdir") != workspace / ".git":
        return ""
    main = own.parent.parent
    if own.is_relative_to(workspace) or workspace.is_relative_to(main) or not (main / "objects").is_dir():
        return ""
    return str(main)


def follow_pointer(file: Path) -> Path | None:
    """Where one of git's one-line files points, or None if it is no such file."""
    try:
        if file.is_symlink() or not file.is_file():
            return None
        with file.open("rb") as stream:
            target = os.fsdecode(stream.readline(POINTER_BYTES)).removeprefix("gitdir: ").rstrip("\r\n")
        return Path(os.path.realpath(file.parent / target))
    except (OSError, ValueError):
        return None
