"""Copies or links batches of plain files, by name. What it cannot do, it leaves to its caller.

It also runs as a program that takes one batch after another, and imports little so that it starts quickly. It follows
no link, and decides nothing about which files a draft may have.
"""

import errno
import hashlib
import marshal
import os
import stat
import sys
from collections.abc import Iterator

# A root, a folder's prefix below it, the folder to fill, and the names of files.
# Each name has the SHA-256 of the contents that a pack holds for it already, or "". With None, none are to be kept.
Folder = tuple[str, str, str, dict[str, str | None]]
# A copy's inode, change time, mode, SHA-256 and size, and the new pack that holds it, if one does, with its start.
Copied = tuple[int, int, int, str, int, str, int]

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_PACK_BUFFER_BYTES = 1 << 20


def copy(folders: list[Folder], packs: str, max_bytes: int) -> list[dict[str, Copied]]:
    """For each folder, the files that were copied. New contents go into a new pack in the folder `packs`."""
    done: list[dict[str, Copied]] = [{} for _ in folders]
    pack_name, packed = os.urandom(8).hex(), 0
    with open(f"{packs}/{pack_name}", "xb", _PACK_BUFFER_BYTES) as pack:
        for number, source, target in _opened(folders):
            for name, known in folders[number][-1].items():
                if found := _read(source, name, max_bytes):
                    status, data = found
                    content, place = "" if known is None else hashlib.sha256(data).hexdigest(), ("", 0)
                    if content and content != known:
                        place, packed = (pack_name, packed), packed + pack.write(data)
                    made = write(name, data, status, target)
                    done[number][name] = made.st_ino, made.st_ctime_ns, status.st_mode, content, len(data), *place
    return done


def link(folders: list[Folder]) -> list[set[str]]:
    """For each folder, the files that could not be linked."""
    left = [set(folder[-1]) for folder in folders]
    for number, source, target in _opened(folders):
        for name in folders[number][-1]:
            try:
                os.link(name, name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
            except OSError:
                continue
            left[number].remove(name)
    return left


def write(name: str, data: bytes, original: os.stat_result, folder: int | None = None) -> os.stat_result:
    file = os.open(name, _CREATE, original.st_mode & 0o777, dir_fd=folder)
    try:
        while data:
            data = data[os.write(file, data) :]
        return finish(file, original)
    finally:
        os.close(file)


def finish(file: int, original: os.stat_result) -> os.stat_result:
    """Give a copy the original's permissions and times. Git and build tools then take it for unchanged."""
    os.utime(file, ns=(original.st_atime_ns, original.st_mtime_ns))
    if ((status := os.fstat(file)).st_mode ^ original.st_mode) & 0o777:
        os.fchmod(file, original.st_mode & 0o777)
        return os.fstat(file)
    return status


def _read(folder: int, name: str, max_bytes: int) -> tuple[os.stat_result, bytes] | None:
    try:
        file = os.open(name, _READ, dir_fd=folder)
    except OSError:
        return None
    try:
        status = os.fstat(file)
        if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
            return None
        data = os.read(file, status.st_size)
        return (status, data) if len(data) == status.st_size else None
    except OSError:
        return None
    finally:
        os.close(file)


def _opened(folders: list[Folder]) -> Iterator[tuple[int, int, int]]:
    """The number of each folder that can be opened, with a descriptor of it and one of the folder to fill."""
    for number, (root, prefix, target, _) in enumerate(folders):
        held = [os.open(target, _FOLDER)]
        try:
            for name in (os.path.abspath(root), *prefix.split("/")[:-1]):
                held.append(os.open(name, _FOLDER, dir_fd=held[-1]))
        except OSError:
            continue
        else:
            yield number, held[-1], held[0]
        finally:
            for descriptor in held:
                os.close(descriptor)


def _serve() -> None:
    """Each reply is an error's number, or 0 and the result. It ends when its input does."""
    while request := receive(sys.stdin.fileno()):
        job, *arguments = marshal.loads(request)
        try:
            reply = 0, {"copy": copy, "link": link}[job](*arguments)  # type: ignore[operator]
        except OSError as error:
            reply = error.errno or errno.EIO, None
        send(sys.stdout.fileno(), marshal.dumps(reply))


def send(pipe: int, data: bytes) -> None:
    with open(pipe, "wb", closefd=False) as stream:
        stream.write(len(data).to_bytes(8) + data)


def receive(pipe: int) -> bytes:
    """Nothing if the other side has ended. Since the two sides take turns, no later message is read by mistake."""
    with open(pipe, "rb", closefd=False) as stream:
        data = stream.read(size := int.from_bytes(stream.read(8)))
    return data if len(data) == size else b""


if __name__ == "__main__":
    _serve()
