"""Walks a folder tree for `files.list` and `files.search`.

It leaves out credential files, dependency and build folders and paths hidden by a rule, and follows no link.
"""

import os
from collections import deque
from collections.abc import Iterator
from operator import attrgetter

from agents.confine import floor, paths
from agents.confine.entries import Type
from agents.errors import Failed
from agents.policy import tool_folders
from agents.tools.base import Context


def walk(start: str, context: Context) -> Iterator[tuple[str, Type]]:
    """The paths below a folder, level by level and in order of name. A file yields itself."""
    try:
        os.close(paths.open_file(context.workspace, start))
    except IsADirectoryError:
        return _below(start, context)
    except OSError as error:
        raise paths.failure(start, error) from error
    return iter([(start, Type.FILE)])


def _below(start: str, context: Context) -> Iterator[tuple[str, Type]]:
    folders = deque([start])
    while folders:
        if context.cancelled.is_set():
            raise Failed("cancelled", "The operator stopped this action.")
        folder = folders.popleft()
        try:
            items = _visible(folder, context)
        except OSError as error:
            if folder == start:
                raise paths.failure(start, error) from error
            continue  # it has just gone, or is not ours to open
        folders.extend(path for path, kind in items if kind is Type.FOLDER)
        yield from items


def _visible(path: str, context: Context) -> list[tuple[str, Type]]:
    prefix = "" if path == "." else f"{path}/"
    items = []
    folder = paths.open_folder(context.workspace, path)
    try:
        for entry in sorted(os.scandir(folder), key=attrgetter("name")):
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if name == ".git" or floor.is_credential_in(prefix, name, is_folder=is_folder):
                continue
            if is_folder:
                if not tool_folders.is_skipped_name(name):
                    items.append((prefix + name, Type.FOLDER))
            elif entry.is_file(follow_symlinks=False):
                items.append((prefix + name, Type.FILE))
            elif entry.is_symlink():
                items.append((prefix + name, Type.LINK))
    finally:
        os.close(folder)
    if hidden := context.hidden:
        return [item for item in items if not hidden(item[0])]
    return items
