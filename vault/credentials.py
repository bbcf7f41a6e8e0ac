"""Literal credentials under secret-like names, told apart from the code, counts and references that stand there too.

A literal holds no space, quote, bracket or shell operator, so a mask cannot hide a command.
"""

import re

LABEL = "credential"

_WORDS = (b"passw", b"passphrase", b"_pass", b"_pwd", b"secret", b"token", b"bearer ", b"basic ")
_KEY_KINDS = (b"api", b"access", b"account", b"auth", b"encryption", b"master", b"private", b"signing")
_KEYS = tuple(kind + joint + b"key" for kind in _KEY_KINDS for joint in (b"", b"_", b"-"))
# `find` is tried only where one of these stands.
PREFIXES = frozenset(
    {b"://"}
    | {form for word in _WORDS + _KEYS for form in (word, word.upper(), word.title(), word.capitalize())}
    | {start + b"Key" for kind in _KEY_KINDS for start in (kind, kind.title(), kind.upper())}
)

# The token of a page or of a request's progress is a bookmark, which the agent has to send back.
_BOOKMARKS = ("page", "next", "continuation", "pagination", "progress", "sync", "cursor", "resume", "publickey")
_NOT_BOOKMARK = "".join(f"(?<!{word})(?<!{word}[_-])" for word in _BOOKMARKS)
_NAME = (
    rf"(?i:(?P<password>passw(?:or)?d|passphrase|_pass|_pwd)|secret(?:[_-]?key(?:_base)?)?|{_NOT_BOOKMARK}token"
    rf"|(?:{b'|'.join(_KEY_KINDS).decode()})[_-]?key)"
)
_VALUE = r"[\w!#$%*+,./:=?@^~-]{8,512}+"
_BARE_VALUE = r"[\w!#%*+./=@^~-]{8,512}+"
# In a shell, what follows `NAME= ` is a command.
_ASSIGN = r"(?:=|(?:: ?str)?[ \t]{1,40}+(?::?=|=>)[ \t]{0,40}+|[ \t]?:[ \t]{0,40}+)"

_SECRET_NAME = re.compile(_NAME + r"\Z")
_WHOLE_VALUE = re.compile(r"[^\s()\[\]{}<>`;|&'\"\\]{8,512}")
_ASSIGNMENT = re.compile(
    rf"""(?P<name>{_NAME})(?:\\?["']\]?)?(?P<sign>{_ASSIGN})"""
    rf"""(?:(?P<quote>\\?["'])(?P<quoted>{_VALUE})(?P=quote)|(?P<bare>{_BARE_VALUE})(?=[\s"',;&]|\\[nr"]|\Z))""".encode()
)
_IN_HEADER_OR_URL = re.compile(
    rb"""(?i:bearer|basic) ([\w.~+/-]{12,4096}+={0,2}+)(?=[\s"',;\\]|\Z)|://[\w.%+-]{0,128}+:([\w!%*+,.=^~-]{6,256}+)@"""
)

_NOT_LITERAL = re.compile(
    r"""
      [$%@!*]\w+(?:[.:]\w+)*%?\Z | \$[A-Z_]{3}                      # a variable
    | (?:\.{0,2}|~)/[a-z_.-]+(?:/|\d*\Z|\d*\.) | \w+://             # a path or an address
    | (?:arn|env|file|npm|workspace|urn|vault): | projects/         # a reference
    | [\^~=v]{0,2}\d+\.[\dx*] | \d{4}-\d\d-\d\d | 0x[\da-fA-F]{1,16}\Z  # a version, a date or a constant
    | [\w./-]+\.(?:json|txt|pem|key|ya?ml|sh|py|js)\Z               # a file
    | .*(?:(?i:x{5}|your[_-]|changeme|placeholder)|\*{3}|\.{3}|%s)  # a blank to fill in
    """,
    re.VERBOSE,
)
_CONSTANT = re.compile(r"[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++")
_WORDS_ONLY = re.compile(r"[_.:/-]*+(?:(?:[A-Z]*+[a-z]{2,}+|[A-Z]{2,}+|[A-Za-z](?![A-Za-z]))[_.:/=,-]*+)++")
_ABOUT_SECRETS = re.compile("pass|secret|token|key", re.IGNORECASE)
_DIGITS_AMONG_LETTERS = re.compile(r"\d[A-Za-z]")
_EXPRESSION = re.compile(r"[A-Za-z_]\w*+(?:[.*+/=][A-Za-z_]\w*+)++[!.]?")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*+")
_MIN_PLAIN_PASSWORD = 12


def find(data: bytes, position: int) -> tuple[int, int] | None:
    """The credential that the name, scheme or URL at this position introduces."""
    if match := _ASSIGNMENT.match(data, position):
        part = "quoted" if match["quoted"] else "bare"
        value = match[part].decode()
        is_variable = match["name"].isupper() and b"=" not in match["sign"].removeprefix(b"=")
        if part == "bare" and not is_variable and _could_be_code(value):
            return None
        return match.span(part) if _is_literal(value, password=bool(match["password"])) else None
    if match := _IN_HEADER_OR_URL.match(data, position):
        group = 1 if match[1] else 2
        if _is_literal(match[group].decode(), password=group == 2):
            return match.span(group)
    return None


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name[-40:]) is not None


def is_credential(name: str, value: str) -> bool:
    """Whether a string is a credential, given the key that it stands under in a JSON object."""
    match = _SECRET_NAME.search(name[-40:])
    return bool(match and _WHOLE_VALUE.fullmatch(value) and _is_literal(value, password=bool(match["password"])))


def _is_literal(value: str, *, password: bool) -> bool:
    if _NOT_LITERAL.match(value) or _CONSTANT.fullmatch(value) or not any(map(str.isalnum, value)):
        return False
    if _WORDS_ONLY.fullmatch(value):
        # People make passwords of words. Under any other name, words are a label or the name of something else.
        return password and len(value) >= _MIN_PLAIN_PASSWORD and "." not in value and not _ABOUT_SECRETS.search(value)
    return password or not value.replace("_", "").isdigit()


def _could_be_code(value: str) -> bool:
    """Without quotes, only digits scattered among the letters show that a word is no variable."""
    if len(_DIGITS_AMONG_LETTERS.findall(value)) >= 2:
        return False
    return bool(_IDENTIFIER.fullmatch(value) or _EXPRESSION.fullmatch(value))
