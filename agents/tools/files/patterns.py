"""Compiles an agent's regular expressions and globs with RE2, which matches any pattern in linear time."""

import re
from typing import Any

MAX_LENGTH = 1000

_GLOB_TOKEN = re.compile(r"\*\*/|\*\*|\[!?\]?[^\]]*\]|\\?.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_ALTERNATIVES = {"{": "(?:", ",": "|", "}": ")"}


def regex(pattern: str) -> Any:
    """A matcher of UTF-8 bytes, which never matches across lines. Raises ValueError for a bad pattern."""
    import re2

    options = re2.Options()
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise ValueError(f"is not a valid pattern ({reason}). Put a backslash before punctuation to match it") from None


def glob(pattern: str) -> Any:
    """A matcher of whole paths. A glob with no slash matches names at any depth, and a final one stands for `/**`."""
    pattern = f"{pattern}**" if pattern.endswith("/") else pattern
    pieces = []
    braces = 0
    for token in _GLOB_TOKEN.findall(pattern.removeprefix("./") if "/" in pattern else f"**/{pattern}"):
        if token == "{" or (braces and token in (",", "}")):
            braces += {"{": 1, ",": 0, "}": -1}[token]
            pieces.append(_ALTERNATIVES[token])
        elif token.startswith("[") and token != "[":
            # Web frameworks name files like `[id].tsx`, so a class also stands for itself.
            among = f"[^/{token[2:]}" if token.startswith("[!") else token
            pieces.append(f"(?:{among}|{_literal(token)})")
        else:
            pieces.append(_WILDCARDS.get(token) or _literal(token[-1]))
    return regex("".join(pieces))


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)
