"""Reads a picture for `files.read`, as an MCP image block. Only the formats that every model provider takes count."""

import base64
import re

from agents.confine import paths
from agents.errors import Failed, Refused
from agents.tools.base import Context, Json

# As base64 it then fits a provider's limit, and a runner's reply.
MAX_BYTES = 3_000_000

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBPVP8", re.DOTALL),
}


def media_type_of(data: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(data)), None)


def read_picture(path: str, context: Context) -> Json | None:
    """None if the file is no picture. The content decides, not the name."""
    with open(paths.open_file(context.workspace, path), "rb") as file:
        return as_image(path, file.read(MAX_BYTES + 1), context)


def as_image(path: str, data: bytes, context: Context) -> Json | None:
    media_type = media_type_of(data)
    if media_type is None:
        return None
    if len(data) > MAX_BYTES:
        raise Failed("too_large", f"{path} is a picture of over {MAX_BYTES:,} bytes. Make a smaller copy to look at.")
    # A picture cannot be masked.
    if context.redactor.value_in(data):
        raise Refused("secret_in_picture", f"{path} holds a secret value among its bytes, so it is not shown.")
    return {"type": "image", "mimeType": media_type, "data": base64.b64encode(data).decode()}
