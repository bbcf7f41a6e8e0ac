"""Parses a .env file and picks out its secrets. Nothing is expanded or run, and every line is accounted for.

Ordinary settings are left out, because a stored value is masked wherever it appears.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from dotenv.parser import Binding, parse_stream

from vault import dsn
from vault.encoded_forms import MIN_LENGTH
from vault.errors import BadInput, VaultError
from vault.parts import looks_random
from vault.redactor import Redactor
from vault.validation import NAME, check_secret

MAX_BYTES = 1024 * 1024

_SHAPES = Redactor()
_WORD_IN_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These are tried on a name's words, in lower case and with spaces between them.
_PRIVATE_NAME = re.compile(r"passw|secret|private")
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|credential|mnemonic|seed phrase|(?:token|key|pwd|salt|(?<!by)(?<!com)pass)s?\b"
    r"|\b(?:auth|dsn|pat|pin|pw)\b"
)
_SETTING_NAME = re.compile(
    r"(?:url|uri|path|host|domain|username)\Z|\b(?:max|min)\b|\b(?:algorithm|audience|backend|commit|dir|driver|email"
    r"|enabled|endpoint|expiry|file|format|header|id|issuer|length|lifetime|limit|method|mode|name|origin|policy|port"
    r"|prefix|provider|realm|region|revision|scheme|scope|seconds|sha|size|strategy|suffix|timeout|ttl|type|user"
    r"|version)s?\Z|\b(?:cache|object|partition|routing|sort) key\Z"
)
_PUBLIC_NAME = re.compile(r"\b(?:public|publishable)\b")
# Masking one of these everywhere would garble ordinary text, and hide nothing that is not known.
_COMMONPLACE = re.compile(
    r"true|false|yes|no|on|off|null|none|(?:dis|en)abled|required|optional|development|production|localhost"
    r"|password|postgres|\d{1,5}[smhd]?",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.{1,2})/.*|/[a-z]{3,}/[\w./-]*")
_REFERENCE = re.compile(r"\$\{\w+(?::?[-?][^}]*)?\}|\$[A-Z_][A-Z0-9_]*|\$\(.*\)|\{\{.*\}\}|op://.*")
_PLACEHOLDER = re.compile(r"<.*>|your[_ -].*|change[_-]?me|todo|[x*.]{3,}", re.IGNORECASE)
_OPEN_PEM = re.compile(r"-----BEGIN [A-Z ]{1,40}-----\s*\Z")
_BASE64_LINE = re.compile(r"\s*[A-Za-z0-9+/]+=*\s*")
_SINGLE_QUOTED = re.compile(r"[^=]*=[ \t]*'([^']*)'\s*(?:#.*\s*)?")


@dataclass(frozen=True)
class Taken:
    line: int
    name: str
    value: str = field(repr=False)


@dataclass(frozen=True)
class Skipped:
    line: int
    name: str
    reason: str


@dataclass(frozen=True)
class EnvFile:
    taken: tuple[Taken, ...]
    skipped: tuple[Skipped, ...]
    # Only the numbers, since a broken line may well hold a secret.
    unparsable: tuple[int, ...]


def decoded(data: bytes) -> str:
    """What is not UTF-8 becomes U+FFFD, so that a comment in another encoding does no harm."""
    if len(data) > MAX_BYTES:
        raise BadInput("bad_env_file", "The file is over 1 MiB, which no .env file is. Check that it is the right one.")
    if b"\0" in data:
        raise BadInput("bad_env_file", "The file is not UTF-8 text. Save it as UTF-8 and import it again.")
    return data.decode("utf-8-sig", "replace")


def parse(data: bytes) -> EnvFile:
    found, unparsable = entries(decoded(data))
    last = {entry.name: entry for entry in found}
    taken, skipped = [], []
    for entry in found:
        winner = last[entry.name]
        if reason := _why_not(entry) if entry is winner else f"set again on line {winner.line}":
            skipped.append(Skipped(entry.line, entry.name, reason))
        else:
            taken.append(entry)
    return EnvFile(tuple(taken), tuple(skipped), tuple(unparsable))


def entries(text: str) -> tuple[list[Taken], list[int]]:
    """Every assignment, secret or not, and the numbers of the lines that cannot be parsed."""
    found, unparsable, in_pem = [], [], False
    for binding in parse_stream(io.StringIO(text, newline=None)):
        lines = list(_lines(binding))
        source = binding.original.string
        # A key pasted without quotes falls apart into lines, and one that ends in "=" would be reported as a name.
        in_pem = bool(_OPEN_PEM.search(source) or (in_pem and _BASE64_LINE.fullmatch(source)))
        if binding.key and binding.value is not None and NAME.fullmatch(binding.key) and not in_pem:
            found.append(Taken(lines[0], binding.key, _value(source, binding.value)))
        elif binding.error or binding.key:
            unparsable += lines
    return found, unparsable


def _lines(binding: Binding) -> Iterator[int]:
    """A binding takes in the blank lines before it, and after an unclosed quote some lines that follow."""
    for number, line in enumerate(binding.original.string.split("\n"), binding.original.line):
        if line.strip():
            yield number


def _value(source: str, parsed: str) -> str:
    # python-dotenv halves doubled backslashes between single quotes. Shells, Node and Compose keep them.
    match = _SINGLE_QUOTED.fullmatch(source)
    return match[1] if match else parsed


def _why_not(entry: Taken) -> str:
    value = entry.value
    if not value.strip():
        return "empty"
    if _REFERENCE.fullmatch(value):
        return "refers to a value kept elsewhere"
    if _PLACEHOLDER.fullmatch(value):
        return "a placeholder"
    if not is_secret(entry.name, value):
        return "not secret"
    if "\ufffd" in value:
        return "not UTF-8; save the file as UTF-8"
    if value.startswith(("\u2018", "\u201c", "`")):
        return "starts with a typographic quote or a backtick; put it in straight quotes"
    try:
        check_secret(entry.name, value)
    except VaultError as error:
        return error.message
    return ""


def is_secret(name: str, value: str) -> bool:
    if _COMMONPLACE.fullmatch(value) or (_PATH.fullmatch(value) and not looks_random(value)):
        return False
    if "\n" in value or _SHAPES.spans(value) or any(map(_is_real_password, dsn.passwords(value))):
        return True
    words = words_of(name)
    if _SETTING_NAME.search(words):
        return "webhook" in words and looks_random(value)
    if _PUBLIC_NAME.search(words) and not _PRIVATE_NAME.search(words):
        return False
    return is_secret_name(words) or looks_random(value)


def words_of(name: str) -> str:
    return " ".join(_WORD_IN_NAME.findall(name)).lower()


def is_secret_name(words: str) -> bool:
    return _SECRET_NAME.search(words) is not None


def is_stand_in(value: str) -> bool:
    """Whether it is empty, a stock value, a placeholder, or a reference to a value kept elsewhere."""
    return not value.strip() or any(form.fullmatch(value) for form in (_COMMONPLACE, _REFERENCE, _PLACEHOLDER))


def _is_real_password(password: str) -> bool:
    return len(password) >= MIN_LENGTH and not is_stand_in(password)
