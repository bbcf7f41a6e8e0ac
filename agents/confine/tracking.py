"""Tells which paths of a workspace git tracks, by reading the index of the repository that holds each.

An index is parsed once for each version of it. One that cannot be read tracks nothing, so the floor's names then hold.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from agents.confine import paths
from agents.confine.credentials.plain_git import PlainGit, Unanswered
from agents.confine.credentials.stamps import Latest, stamp
from agents.confine.gitdb.index import Index, parse
from agents.confine.sandbox.worktrees import git_folders
from agents.policy import tool_folders

MAX_INDEX_BYTES = 256 << 20
MAX_CONFIG_BYTES = 1 << 20
MAX_SECONDS = 10

_SHA256 = re.compile(rb"(?im)^\s*objectformat\s*=\s*sha256")

_indexes: Latest[Index] = Latest(16)


def blob_of(workspace: Path, path: str) -> str:
    """The id of the file's version in the index, or "" if git does not track it."""
    index, name = _nearest(workspace, path)
    row = index.first_from(name)
    return row.blob.hex() if row and row.path == name else ""


def has_tracked_files(workspace: Path, folder: str) -> bool:
    index, prefix = _nearest(workspace, f"{folder}/")
    row = index.first_from(prefix)
    return row is not None and row.path.startswith(prefix)


def is_source(workspace: Path, path: str) -> bool:
    """Whether the path lies in a folder that is named like a dependency or build folder, but holds tracked files."""
    folders = tool_folders.skipped_folders(path)
    is_internal = not tool_folders.VERSION_CONTROL_FOLDERS.isdisjoint(path.casefold().split("/"))
    return bool(folders) and not is_internal and has_tracked_files(workspace, folders[-1])


def ignored_below(workspace: Path, folder: str) -> set[str]:
    """The untracked files and whole folders in it that git ignores. Empty if git cannot say."""
    question = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    if not _is_draft(workspace) and (tree := _working_tree(workspace / folder)):
        with suppress(Unanswered):
            listing = b"".join(PlainGit.of(tree, workspace).output(question, MAX_SECONDS, folder=workspace / folder))
            return {f"{folder}/{name.removesuffix('/')}" for name in os.fsdecode(listing).split("\0") if name}
    return set()


def _is_draft(workspace: Path) -> bool:
    """A draft's repository is the agent's. Git is never run on it here, and nothing that it points to is read."""
    return workspace.parent == paths.DESCRIPTORS


def _working_tree(folder: Path) -> Path | None:
    """It may lie above the workspace, as for one package of a larger repository."""
    return next((each for each in (folder, *folder.parents) if os.path.lexists(f"{each}/.git")), None)


def _nearest(workspace: Path, path: str) -> tuple[Index, bytes]:
    """The index of the repository that holds the path, and the path as that index spells it."""
    if _is_draft(workspace):
        return _index(workspace / ".git", workspace / ".git"), os.fsencode(path)
    tree = _working_tree(workspace / path.rpartition("/")[0])
    if tree is None:
        return Index(), b""
    own, shared = git_folders(tree)
    name = f"{workspace}/{path}".removeprefix(f"{tree}/")
    return _index(own, shared), os.fsencode(name)


def _index(own: Path, shared: Path) -> Index:
    return _indexes.get((own, shared), stamp(f"{own}/index"), lambda: _parse(own, shared))


def _parse(own: Path, shared: Path) -> Index:
    id_bytes = 32 if _SHA256.search(_read(shared, "config", MAX_CONFIG_BYTES)) else 20
    return parse(_read(own, "index"), id_bytes, lambda name: _read(own, name)) or Index()


def _read(folder: Path, name: str, limit: int = MAX_INDEX_BYTES) -> bytes:
    try:
        with open(paths.open_file(folder, name), "rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
    except OSError:
        return b""
