"""An agent's patterns run on RE2, whose time is linear in the text whatever the pattern."""

import re
from typing import Any

LONGEST = 1000

_GLOB_TOKEN = re.compile(r"\*\*/|\*\*|\[!?\]?[^\]]*\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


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
    """A matcher of whole paths. A glob with no slash matches names at any depth."""
    return regex(_translate(pattern.removeprefix("./") if "/" in pattern else f"**/{pattern}"))


def _translate(pattern: str) -> str:
    return "".join(map(_translate_token, _GLOB_TOKEN.findall(pattern)))


def _translate_token(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if len(token) == 1:
        return rf"\x{{{ord(token):x}}}"
    if token.startswith("{"):
        return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
    return f"[^/{token[2:]}" if token.startswith("[!") else token
