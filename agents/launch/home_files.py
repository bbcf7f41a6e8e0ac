"""Reads and writes files in a launched program's home, which that program controls. No link there is followed."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.confine import paths

MAX_FILE_BYTES = 16 << 20


def read(home: Path, path: str) -> bytes | None:
    """None for what is missing, too large or not a regular file."""
    with suppress(OSError), open(paths.open_file(home, path), "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
        return data if len(data) <= MAX_FILE_BYTES else None
    return None


def write(home: Path, path: str, data: bytes, *, executable: bool = False) -> None:
    """Atomic, since the program may be running in another draft. Raises `OSError`."""
    parent, name = paths.split(path)
    temporary = f".{secrets.token_hex(8)}.new"
    with _made_folder(home, parent) as folder:
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700 if executable else 0o600
        try:
            with open(os.open(temporary, flags, mode, dir_fd=folder), "wb") as file:
                file.write(data)
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=folder)
            raise


def remove(home: Path, path: str) -> None:
    parent, name = paths.split(path)
    with suppress(OSError):
        folder = paths.open_folder(home, parent)
        try:
            os.unlink(name, dir_fd=folder)
        finally:
            os.close(folder)


@contextmanager
def _made_folder(home: Path, path: str) -> Iterator[int]:
    """A link or a file that stands in the way is removed."""
    folder = paths.open_folder(home, ".")
    try:
        for name in [] if path == "." else path.split("/"):
            with suppress(OSError):  # it is a folder, or missing
                os.unlink(name, dir_fd=folder)
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=folder)
            outer, folder = folder, os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)
