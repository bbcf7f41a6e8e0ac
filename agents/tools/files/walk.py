"""Walks a folder tree for `files.list` and `files.search`.

It leaves out credential files and paths hidden by a rule, and follows no link. It enters a dependency or build folder
only if the call names that folder or git tracks files in it.
"""

import os
from collections import deque
from collections.abc import Collection, Iterator
from operator import attrgetter

from agents.confine import floor, paths, tracking
from agents.confine.entries import Type
from agents.errors import Failed
from agents.policy import tool_folders
from agents.tools.base import Context
from agents.tools.files import targets


def walk(start: str, context: Context, named: Collection[str] = ()) -> Iterator[tuple[str, Type]]:
    """The paths below a folder, level by level and in order of name. A file yields itself.

    `named` holds the names of further folders that the call asks for.
    """
    try:
        os.close(paths.open_file(context.workspace, start))
    except IsADirectoryError:
        return _Walk(context, named).below(start)
    except OSError as error:
        raise paths.failure(start, error) from error
    return iter([(start, Type.FILE)])


class _Walk:
    def __init__(self, context: Context, named: Collection[str]) -> None:
        self._context, self._root, self._named = context, context.workspace, named
        self._suspects = targets.suspects(context)
        # The folders in which nothing is skipped, since a package's own `dist` is what its reader wants.
        self._opened: tuple[str, ...] = ()
        # The output that lies among the tracked files of a folder such as `build`.
        self._ignored: set[str] = set()

    def below(self, start: str) -> Iterator[tuple[str, Type]]:
        if tool_folders.skipped_folder(f"{start}/") and not tracking.is_source(self._root, f"{start}/"):
            self._opened = (f"{start}/",)
        folders = deque([start])
        while folders:
            if self._context.cancelled.is_set():
                raise Failed("cancelled", "The operator stopped this action.")
            folder = folders.popleft()
            try:
                items = self._visible(folder)
            except OSError as error:
                if folder == start:
                    raise paths.failure(start, error) from error
                continue  # it has just gone, or is not ours to open
            folders.extend(path for path, kind in items if kind is Type.FOLDER)
            yield from items

    def _visible(self, path: str) -> list[tuple[str, Type]]:
        prefix = "" if path == "." else f"{path}/"
        among_credentials = floor.is_credential(prefix)
        items = []
        folder = paths.open_folder(self._root, path)
        try:
            for entry in sorted(os.scandir(folder), key=attrgetter("name")):
                name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
                if name == ".git" or prefix + name in self._ignored:
                    continue
                is_suspect = among_credentials or floor.is_credential_in(prefix, name, is_folder=is_folder)
                if is_suspect and not self._is_cleared(prefix + name, is_folder):
                    continue
                if is_folder:
                    if not tool_folders.is_skipped_name(name) or self._enters(prefix + name, name):
                        items.append((prefix + name, Type.FOLDER))
                elif entry.is_file(follow_symlinks=False):
                    items.append((prefix + name, Type.FILE))
                elif entry.is_symlink():
                    items.append((prefix + name, Type.LINK))
        finally:
            os.close(folder)
        if hidden := self._context.hidden:
            return [item for item in items if not hidden(item[0])]
        return items

    def _is_cleared(self, path: str, is_folder: bool) -> bool:
        return tracking.has_tracked_files(self._root, path) if is_folder else self._suspects.is_ordinary(path)

    def _enters(self, path: str, name: str) -> bool:
        if path.startswith(self._opened):
            return name != "__pycache__"
        if name in self._named:
            self._opened += (f"{path}/",)
            return True
        if is_source := tracking.is_source(self._root, f"{path}/"):
            self._ignored |= tracking.ignored_below(self._root, path)
        return is_source
