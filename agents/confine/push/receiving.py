"""Opens the body of a push: its header, and its pack in a quarantine that lasts while the push is looked at.

The pack's size, its number of objects and their size once unpacked are all limited.
"""

import gzip
import shutil
import struct
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from agents.confine.draft.plumbing import GitRefused, lines
from agents.confine.push import protocol
from agents.confine.push.protocol import Header, Malformed, Readable
from agents.confine.push.quarantine import SMALLER, Quarantine, Stored
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Refused
from agents.personal.kinds import PLACEHOLDER
from vault.redactor import Redactor

MAX_PACK_BYTES = 512 << 20
MAX_OBJECTS = 300_000
MAX_UNPACKED_BYTES = 2 << 30
BLOCK_BYTES = 1 << 20
# In the data folder.
FOLDER = "pushes"
LEFTOVER_SECONDS = 3600

# Sends a request to the remote's `git-upload-pack`, and passes on the reply.
Fetch = Callable[[bytes, Callable[[bytes], None]], object]


class Decoded:
    """A body as the server will read it."""

    def __init__(self, file: IO[bytes], encoding: str) -> None:
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise Malformed("it is compressed in a way that git does not use")
        self._file: Readable = gzip.GzipFile(fileobj=file, mode="rb") if "gzip" in encoding else file

    def read(self, size: int, /) -> bytes:
        try:
            return self._file.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Malformed("its compressed data is damaged") from None


@contextmanager
def scratch(data_folder: Path) -> Iterator[Path]:
    """A folder for one push. Those that a crash left behind are removed on the way."""
    (root := data_folder / FOLDER).mkdir(0o700, exist_ok=True)
    for other in root.iterdir():
        with suppress(FileNotFoundError):
            if other.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
                remove_tree(other)
    folder = Path(tempfile.mkdtemp(dir=root))
    try:
        yield folder
    finally:
        remove_tree(folder)


def save_pack(body: Readable, header: Header, pack: Path) -> None:
    """The rest of the body. A push that only deletes has no pack."""
    start = body.read(12)
    if not any(command.new for command in header.commands):
        if start:
            raise Malformed("more follows its list of refs")
        return
    if len(start) < 12 or not start.startswith(b"PACK"):
        raise Malformed("it has no pack")
    if struct.unpack(">I", start[8:])[0] > MAX_OBJECTS:
        raise _too_large(f"has more than {MAX_OBJECTS:,} objects")
    with pack.open("wb") as file:
        write = _limited(file, "is")
        write(start)
        while block := body.read(BLOCK_BYTES):
            write(block)


def unpack(git: Quarantine, pack: Path) -> dict[str, Stored]:
    """The objects that are being sent."""
    sent = git.receive(pack) if pack.exists() else {}
    if sum(stored.size for stored in sent.values()) > MAX_UNPACKED_BYTES:
        raise _too_large(f"unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
    return sent


def fetch_bases(git: Quarantine, header: Header, pack: Path, fetch: Fetch) -> bool:
    """Get what the push builds on from the remote, as for a repository that is in no folder that we can see."""
    reply, bases = pack.with_name("reply"), pack.with_name("bases")
    with suppress(GitRefused, Malformed):
        wanted = git.parents_beyond(pack) if pack.exists() else set()
        wanted = wanted or {command.new for command in header.commands if command.new}
        wanted |= {command.old for command in header.commands if command.old}
        with reply.open("w+b") as file, bases.open("wb") as rest:
            fetch(protocol.fetch_request(header, sorted(wanted)[: protocol.MAX_REFS]), _limited(file, "builds on"))
            file.seek(0)
            protocol.skip_to_pack(file)
            shutil.copyfileobj(file, rest)
        git.lend(bases)
        return True
    return False


def find_secret(git: Quarantine, sent: Mapping[str, Stored], redactor: Redactor) -> tuple[str, str] | None:
    """An object that shows a value which the redactor knows, or a placeholder of personal data, and what it shows.

    Every byte is looked at.
    """
    if not sent or not (redactor.knows_values or redactor.masks_personal_data):
        return None
    search = _Search(sent.items(), redactor)
    if git.stream("git cat-file --batch= --buffer", lines(sent), search.feed, 2 * MAX_UNPACKED_BYTES):
        raise Malformed("an object in its pack cannot be read")
    return search.found


class _Search:
    """Reads objects end to end, each between two line feeds, and holds one block at a time."""

    def __init__(self, objects: Iterable[tuple[str, Stored]], redactor: Redactor) -> None:
        self._objects, self._redactor = iter(objects), redactor
        self._name, self._left, self._held = "", 0, bytearray()
        # Room for any spelling of a value, at two bytes for each of its own.
        self._overlap = 4 * redactor.margin
        self.found: tuple[str, str] | None = None

    def feed(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        while rest and not self.found:
            if not self._left:
                self._name, stored = next(self._objects, ("", Stored("", len(rest))))
                self._left, self._held = stored.size + 2, bytearray()
            taken, rest = rest[: self._left], rest[self._left :]
            self._left -= len(taken)
            self._held += taken
            if not self._left or len(self._held) > BLOCK_BYTES + self._overlap:
                self._look(bytes(self._held))
                del self._held[: -self._overlap]

    def _look(self, data: bytes) -> None:
        # Without its zero bytes, UTF-16 reads as ASCII.
        data = data.replace(b"\0", b"")
        if label := self._redactor.value_in(data):
            self.found = self._name, f"the secret {label}"
        elif self._redactor.masks_personal_data and PLACEHOLDER.search(data.decode("latin-1")):
            self.found = self._name, "a placeholder that only stands for personal data"


def _limited(file: IO[bytes], verb: str) -> Callable[[bytes], None]:
    def write(block: bytes) -> None:
        if file.tell() + len(block) > MAX_PACK_BYTES:
            raise _too_large(f"{verb} more than {MAX_PACK_BYTES >> 20} MiB")
        file.write(block)

    return write


def _too_large(cause: str) -> Refused:
    return Refused("push_too_large", f"The push {cause}, which is too much to check. {SMALLER}")
