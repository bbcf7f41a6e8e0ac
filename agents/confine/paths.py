"""Resolves and opens paths so that they stay inside the workspace.

`locate` finds the real target, and the other functions open it without following any link. If a link is swapped in
after a path was judged, the open fails instead of leading elsewhere.
"""

import errno
import os
import stat
import unicodedata
from pathlib import Path, PurePosixPath

from agents.errors import Failed, Refused

MAX_PATH_LENGTH = 4096
MAX_NAME_LENGTH = 255
# A folder that is held open is named under this one. Only the kernel makes these links, so they are followed.
DESCRIPTORS = Path("/proc/self/fd")


def locate(root: Path, path: str) -> str:
    """The real path, relative to the workspace. It need not exist."""
    parts = path.split("/")
    if _is_plain(root, parts):
        return path
    try:
        real = relative(root, os.path.realpath(os.path.join(root, path)), path)
        stored = _stored_spelling(root, real)
        return real if stored == real else relative(root, os.path.realpath(root / stored), path)
    except RecursionError:
        raise Failed("not_a_file", f"{path} leads through too many links.") from None


def locate_itself(root: Path, path: str) -> str:
    """`locate`, but a link at the end of the path is not followed. It must still lead to somewhere inside."""
    real = locate(root, path)
    parent, name = os.path.split(PurePosixPath(path))
    if name in ("", ".", "..") or (real == "." and not os.path.islink(root / path)):
        return real
    return _stored_spelling(root, f"{locate(root, parent)}/{name}".removeprefix("./"))


def open_folder(root: Path, path: str) -> int:
    """A descriptor of the folder, for the caller to close."""
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    is_held = str(root).startswith(f"{DESCRIPTORS}/") and root.parent == DESCRIPTORS
    folder = os.open(root, flags & ~os.O_NOFOLLOW if is_held else flags)
    for name in _names(path):
        outer = folder
        try:
            folder = os.open(name, flags, dir_fd=outer)
        finally:
            os.close(outer)
    return folder


def open_file(root: Path, path: str) -> int:
    """A descriptor for reading a regular file, for the caller to close."""
    parent, name = split(path)
    folder = open_folder(root, parent)
    try:
        return open_in(folder, name)
    finally:
        os.close(folder)


def open_in(folder: int, name: str) -> int:
    """`open_file`, in a folder that is open already."""
    # Looked at first, since merely opening a device or a FIFO has effects.
    _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_regular(os.fstat(file).st_mode)
    except OSError:
        os.close(file)
        raise
    return file


def split(path: str) -> tuple[str, str]:
    """The folder and the name of a located path."""
    if path.startswith("/") or "/../" in f"/{path}/":
        raise ValueError(f"{path} has not been located")
    parent, _, name = path.rpartition("/")
    return parent or ".", name


def printable(path: str) -> str:
    """The path as text that can be stored, with any byte that is not UTF-8 spelled out."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def failure(path: str, error: OSError) -> Failed:
    """What to tell an agent when the system refuses an operation on a path."""
    match error.errno:
        case errno.ENOENT:
            return Failed("not_found", f"{path} does not exist. Use files.list to see what does.")
        case errno.EISDIR:
            return Failed("not_a_file", f"{path} is a folder. Name a file in it; files.list shows them.")
        case errno.ENOTDIR:
            return Failed("not_a_folder", f"{path} leads through something that is not a folder. Check the path.")
        case _:
            return Failed("file_error", f"{path} cannot be used: {error.strerror}.")


def _names(path: str) -> list[str]:
    split(path)
    return [] if path == "." else path.split("/")


def _require_regular(mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is not a regular file")


def _is_plain(root: Path, parts: list[str]) -> bool:
    """Whether the path exists as spelled and has no link in it, which spares the common case a full resolution."""
    walked = str(root)
    for name in parts:
        walked = f"{walked}/{name}"
        try:
            if name in ("", ".", "..") or stat.S_ISLNK(os.lstat(walked).st_mode):
                return False
        except OSError:
            return False
    return True


def relative(root: Path, real: str, asked: str) -> str:
    """A real path as seen from the root. One outside it is refused."""
    if real == str(root):
        return "."
    if not real.startswith(f"{root}/"):
        raise Refused("outside_workspace", f"{asked} lies outside the workspace. Give a path inside it.")
    if printable(real) != real:
        raise Refused("bad_name", f"{asked} leads to a name that is not UTF-8. Rename that with a command.")
    return real.removeprefix(f"{root}/")


def _stored_spelling(root: Path, path: str) -> str:
    """The path with each missing name replaced by the only stored name that differs from it in composition alone."""
    if path.isascii():
        return path
    found = root
    for name in path.split("/"):
        if not os.path.lexists(found / name):
            fitting = _same_letters(found, name)
            name = fitting[0] if len(fitting) == 1 else name
        found /= name
    return found.relative_to(root).as_posix()


def _same_letters(folder: Path, name: str) -> list[str]:
    composed = unicodedata.normalize("NFC", name)
    try:
        return [stored for stored in os.listdir(folder) if unicodedata.normalize("NFC", stored) == composed]
    except OSError:
        return []
