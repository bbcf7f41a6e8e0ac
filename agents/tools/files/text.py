"""Detects whether a file is text, and decodes it: as UTF-16 if it has that byte order mark, or else as UTF-8."""

import codecs
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from agents.confine import paths
from agents.errors import Failed
from vault.redactor import Span

# How much of a file's start is looked at, as git does.
HEAD = 8000
# How many characters of a large file are held at a time.
BLOCK = 1 << 20
BYTE_ORDER_MARK = "\ufeff"
# Unlike "replace", it gives one U+FFFD for each byte, so that text copied from a read is found by an edit.
EACH_BYTE = "replace-each-byte"


def _mark_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "\N{REPLACEMENT CHARACTER}" * (error.end - error.start), error.end


codecs.register_error(EACH_BYTE, _mark_byte)


def encoding(data: bytes) -> str | None:
    """The codec for a file that starts so, or None if it is binary. A byte order mark decodes as a character."""
    if data.startswith(codecs.BOM_UTF16_LE):
        return None if data.startswith(codecs.BOM_UTF32_LE) else "utf-16-le"
    if data.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    return None if data.find(0, 0, HEAD) >= 0 else "utf-8"


def binary(path: str) -> Failed:
    return Failed("binary", f"{path} is a binary file, and this tool handles only text. Use a command that can.")


def open_text(root: Path, path: str) -> TextIO:
    """The file past its byte order mark, with line ends as they are. What does not decode reads as U+FFFD."""
    descriptor = paths.open_file(root, path)
    try:
        head = os.pread(descriptor, HEAD, 0)
        codec = encoding(head)
        if codec is None:
            raise binary(path)
        body = head.removeprefix(BYTE_ORDER_MARK.encode(codec))
        if len(head) < HEAD:
            # That was all of it. Most files are spared the system calls of a stream.
            return io.StringIO(body.decode(codec, EACH_BYTE))
        os.lseek(descriptor, len(head) - len(body), os.SEEK_SET)
        return open(os.dup(descriptor), encoding=codec, errors=EACH_BYTE, newline="\n")
    finally:
        os.close(descriptor)


def masked_by_line(content: str, spans: Iterable[Span]) -> str:
    """The text with a secret of several lines masked on each of them, so that every line keeps its number."""
    pieces = []
    position = 0
    for start, end, mask in spans:
        pieces += [content[position:start], "\n".join(part and mask for part in content[start:end].split("\n"))]
        position = end
    return "".join([*pieces, content[position:]])
