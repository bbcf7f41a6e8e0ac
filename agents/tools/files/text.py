"""Which files are text, and in what encoding: UTF-16 where a byte order mark says so, and otherwise UTF-8."""

import codecs

from agents.errors import Failed

# How much of a file's start is looked at, as git does.
HEAD = 8000


def encoding(data: bytes) -> str | None:
    """The codec for a file that starts so, or None if it is binary. A byte order mark decodes as a character."""
    if data.startswith(codecs.BOM_UTF16_LE):
        return None if data.startswith(codecs.BOM_UTF32_LE) else "utf-16-le"
    if data.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    return None if data.find(0, 0, HEAD) >= 0 else "utf-8"


def require_encoding(path: str, data: bytes) -> str:
    if codec := encoding(data):
        return codec
    raise Failed("binary", f"{path} is a binary file, and this tool handles only text. Use a command that can read it.")
