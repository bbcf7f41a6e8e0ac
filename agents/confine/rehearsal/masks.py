"""A layer between the workspace and a command, through which credentials and paths denied by rule cannot be read.

An untracked path is simply absent. Git would stage the deletion of a tracked one, so that gets a stand-in: for a
credential file the version that git holds and would show anyway, and for a denied one a sealed file of the same size.
Where git cannot say what it tracks, each hidden file is sealed. A suspect file that is found ordinary is left as it is.
"""

import os
import stat
from pathlib import Path

from agents.confine import paths
from agents.confine.rehearsal.folders import Listings
from agents.confine.rehearsal.git import Git, GitFailed, is_blob, own_folder, tracked
from agents.confine.rehearsal.hidden import Denied, find_hidden, for_commands
from agents.confine.rehearsal.staged import Index
from agents.confine.sandbox.stage import OPAQUE
from agents.confine.suspects import Suspects, read_small

MAX_COMPARED_BYTES = 1 << 20


def lay_masks(layer: Path, listings: Listings, suspects: Suspects, git: Git, denied: Denied | None) -> bool:
    """Fill the layer, and say whether there was anything to hide."""
    workspace = suspects.workspace
    mask, denied = _Mask(layer, workspace), for_commands(workspace, denied)
    indexes: dict[str, tuple[Path, Index]] = {}
    unreadable = set()
    for hidden in find_hidden(workspace, listings, denied):
        if not (hidden.by_rule or hidden.is_folder) and suspects.is_ordinary(hidden.path):
            continue
        if hidden.repository not in indexes and hidden.repository not in unreadable:
            folder = own_folder(workspace / hidden.repository)
            try:
                indexes[hidden.repository] = folder, tracked(git, folder)
            except GitFailed:
                unreadable.add(hidden.repository)
        if hidden.repository in unreadable:
            # Stand-ins for all of a folder's files would give their names away.
            if hidden.is_folder:
                raise GitFailed(own_folder(workspace / hidden.repository))
            mask.seal(hidden.path)
            continue
        folder, index = indexes[hidden.repository]
        name = hidden.path.removeprefix(hidden.repository)
        names = index.below(name) if hidden.is_folder else {name: row} if (row := index.get(name)) else {}
        if not names:
            mask.remove(hidden.path)
        elif hidden.is_folder:
            mask.empty(hidden.path)
        for name, staged in names.items():
            path = hidden.repository + name
            if hidden.by_rule or (denied and denied(path)):
                mask.seal(path)
            elif hidden.is_folder and suspects.is_ordinary(path):
                mask.replace(path, read_small(workspace, path))
            elif hidden.is_folder or not _holds(workspace, path, staged.blob):
                # Git would put its own version through the filter a second time, and stage the result.
                mask.replace(path, None if git.has_filter(folder, name) else git.blob(folder, staged.blob))
    return mask.finish()


def _holds(workspace: Path, path: str, blob: str) -> bool:
    """Whether the path holds nothing but what git does."""
    try:
        if (workspace / path).is_symlink():
            return True
        with open(paths.open_file(workspace, path), "rb") as file:
            return is_blob(file.read(MAX_COMPARED_BYTES), blob) and not file.read(1)
    except OSError:
        return False


class _Mask:
    def __init__(self, layer: Path, workspace: Path) -> None:
        self._layer = layer
        self._workspace = workspace
        self._folders: dict[str, None] = {}

    def remove(self, path: str) -> None:
        os.mknod(self._place(path), stat.S_IFCHR, os.makedev(0, 0))

    def empty(self, path: str) -> None:
        self._place(path).mkdir()
        self._folders[path] = None
        os.setxattr(self._layer / path, OPAQUE, b"y")

    def replace(self, path: str, content: bytes | None) -> None:
        if content is None:
            self.seal(path)
        elif real := self._status(path):
            self._place(path).write_bytes(content)
            (self._layer / path).chmod(real.st_mode & 0o777)

    def seal(self, path: str) -> None:
        """Git goes by size, time and the executable bit, so it takes this for the file unchanged."""
        if real := self._status(path):
            with self._place(path).open("wb") as file:
                file.truncate(real.st_size)
                os.utime(file.fileno(), ns=(real.st_atime_ns, real.st_mtime_ns))
                os.fchmod(file.fileno(), real.st_mode & stat.S_IXUSR)

    def finish(self) -> bool:
        """The command sees these folders' modes and times in place of the real ones'."""
        for path in reversed(self._folders):
            if path != "." and (real := self._status(path)):
                os.utime(self._layer / path, ns=(real.st_atime_ns, real.st_mtime_ns))
                (self._layer / path).chmod(real.st_mode & 0o777)
        return bool(self._folders)

    def _place(self, path: str) -> Path:
        for parent in map(str, reversed(Path(path).parents)):
            if parent not in self._folders:
                (self._layer / parent).mkdir()
                self._folders[parent] = None
        return self._layer / path

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return (self._workspace / path).lstat()
        except OSError:
            return None
