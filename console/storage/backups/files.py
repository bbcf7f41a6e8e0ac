"""Reads the data folder's files into backup records, and writes them back in a restore.

A link that an agent made is never followed, in either direction.
"""

import base64
import os
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from agents.confine import entries, paths
from console.storage.backups.contents import INSIDE, SIGNING
from console.storage.backups.records import LINE_BYTES, Record


def read(home: Path, globs: Iterable[str], missed: list[str]) -> Iterator[Record]:
    """What cannot be opened is added to `missed`, since an agent must not be able to stop a backup."""
    for top in (top for glob in globs for top in home.glob(glob)):
        # What a glob names is a link only if the operator has moved it elsewhere.
        real = top.resolve()
        unvisited = [real.name]
        while unvisited:
            path = unvisited.pop()
            name = str(top.relative_to(home)) + path.removeprefix(real.name)
            try:
                entry = _entry(real.parent, path, _encode(name), unvisited)
                first = next(entry, None)
            except (FileNotFoundError, NotADirectoryError):
                continue  # Agents go on working, and may remove what was listed.
            except OSError as error:
                missed.append(f"{name} ({error.strerror})")
            else:
                yield from chain([first], entry) if first else ()


def check(record: Record) -> None:
    """Raise ValueError unless it is an entry that a backup could hold, or bytes."""
    match record:
        case ["bytes", str(text)]:
            base64.b64decode(text, validate=True)
        case ["folder", str(path)] | ["file", str(path), bool()] | ["link", str(path), str()]:
            if not _belongs(_decode(path), linked=record[0] == "link"):
                raise ValueError(f"it names {path}, which no backup holds")
        case _:
            raise ValueError("it holds a line of an unknown kind")


class Writer:
    """Makes each entry anew and private, in a data folder that was empty."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._file: Path | None = None

    def take(self, record: Record) -> None:
        check(record)
        match record:
            case ["bytes", text]:
                if self._file is None:
                    raise ValueError("it holds bytes that belong to no file")
                with self._file.open("ab") as file:
                    file.write(base64.b64decode(text))
            case ["folder", path]:
                self._place(path).mkdir(0o700)
            case ["link", path, target]:
                self._place(path).symlink_to(_decode(target))
            case ["file", path, executable]:
                self._file = self._place(path)
                self._file.touch(0o700 if executable else 0o600, exist_ok=False)

    def _place(self, encoded: str) -> Path:
        *parents, name = _decode(encoded).split("/")
        folder = self._home
        for parent in parents:
            folder /= parent
            if folder.is_symlink():
                raise ValueError(f"it puts {encoded} behind a link")
            folder.mkdir(0o700, exist_ok=True)
        return folder / name


def _entry(root: Path, path: str, name: str, unvisited: list[str]) -> Iterator[Record]:
    mode = os.lstat(root / path).st_mode
    if stat.S_ISDIR(mode):
        unvisited += entries.children(root, path)
        yield ["folder", name]
    elif stat.S_ISLNK(mode):
        yield ["link", name, _encode(os.readlink(root / path))]
    elif stat.S_ISREG(mode):
        with open(paths.open_file(root, path), "rb") as file:
            yield ["file", name, bool(mode & stat.S_IXUSR)]
            for block in iter(partial(file.read, LINE_BYTES), b""):
                yield ["bytes", base64.b64encode(block).decode()]


def _belongs(path: str, linked: bool) -> bool:
    parts = path.split("/")
    if "\0" in path or {"", ".", ".."} & set(parts):
        return False
    for glob in (*SIGNING, *INSIDE):
        wanted = glob.split("/")
        # The console itself follows what a glob names, so only what lies deeper may be a link.
        if len(parts) >= len(wanted) + linked and all(map(fnmatchcase, parts, wanted)):
            return True
    return False


def _encode(path: str) -> str:
    return quote(os.fsencode(path))


def _decode(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))
