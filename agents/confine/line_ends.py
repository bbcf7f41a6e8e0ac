"""Tells which line end a text has throughout."""

LF, CRLF = b"\n", b"\r\n"


def line_end(data: bytes) -> bytes | None:
    """None if it has both kinds, or neither."""
    if LF not in data:
        return None
    return {0: LF, data.count(LF): CRLF}.get(data.count(CRLF))
