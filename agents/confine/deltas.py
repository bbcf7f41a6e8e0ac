"""Keeps undo copies of git's large files, such as the index, as differences from an earlier copy: their base.

Each commit replaces the whole index, but changes few of its bytes. Every journal has its own hard link to the base, so
it depends on no other journal, and the base goes with the last one that needs it.
"""

import errno
import os
import threading
from contextlib import suppress
from pathlib import Path

import zstandard

from vault.disk import write_durably

# A smaller file is not worth a base, and a larger one is not held in memory.
MIN_BYTES = 32 << 10
MAX_BYTES = 64 << 20
MAX_FILES_REMEMBERED = 256

_lock = threading.Lock()
# By the original's path: the latest link to its base, and the bytes of the differences that were stored against it.
_bases: dict[Path, tuple[Path, int]] = {}


def pack(original: Path, content: bytes, base: Path) -> bytes:
    """Put a base at the given path, and return the content's difference from it. The caller syncs that folder."""
    with _lock:
        earlier, spent = _bases.pop(original, (None, 0))
    base.unlink(missing_ok=True)
    delta = None
    if earlier:
        # The earlier journal may have expired.
        with suppress(OSError, zstandard.ZstdError):
            os.link(earlier, base)
            delta = _compress(content, _read(base))
            # Differences grow as the file moves on, until a new base is the cheaper way.
            if (spent := spent + len(delta)) > base.stat().st_size:
                delta = None
    if delta is None:
        write_durably(base, zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))
        delta, spent = _compress(content, content), 0
    with _lock:
        _bases[original] = base, spent
        if len(_bases) > MAX_FILES_REMEMBERED:
            del _bases[next(iter(_bases))]
    return delta


def unpack(delta: bytes, base: Path) -> bytes:
    try:
        return zstandard.ZstdDecompressor(dict_data=_dictionary(_read(base))).decompress(delta)
    except zstandard.ZstdError as error:
        raise OSError(errno.EIO, "its undo copy is damaged") from error


def _read(base: Path) -> bytes:
    return zstandard.ZstdDecompressor().decompress(base.read_bytes())


def _dictionary(content: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(content, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def _compress(content: bytes, earlier: bytes) -> bytes:
    # The window must reach back over all of the base, and the table must have room for places throughout it.
    window = (len(content) + len(earlier)).bit_length()
    settings = zstandard.ZstdCompressionParameters.from_level(
        1, window_log=min(window, 27), hash_log=min(window - 4, 22), write_content_size=True
    )
    return zstandard.ZstdCompressor(dict_data=_dictionary(earlier), compression_params=settings).compress(content)
