"""Detects literal credentials that are assigned to secret-like names, such as a password in a settings file.

It tells them apart from the code, numbers and references that can appear in the same position. A match holds no space,
quote, bracket or shell operator, so a mask cannot hide a command.
"""

import re
from functools import lru_cache
from itertools import product

LABEL = "credential"

_KEY_KINDS = ("api", "access", "account", "auth", "encryption", "master", "private", "signing")
_OTHER_WORDS = ("passw", "passphrase", "_pass", "_pwd", "secret", "token", "bearer ", "basic ", "://", "curl ")
_CASES = (str.lower, str.title, str.upper)
_KEY_NAMES = [case(kind) + joint for kind in _KEY_KINDS for case in _CASES for joint in ("", "_", "-")]
# `find` is tried only where one of these stands.
PREFIXES = frozenset(
    (start + case(word)).encode()
    for start, word in [*product([""], _OTHER_WORDS), *product(_KEY_NAMES, ["key"])]
    for case in _CASES
)

# The token of a page or of a revision is a bookmark, which the agent has to send back.
_PAGES = ("page", "next", "continuation", "pagination", "cursor", "forward", "backward", "resume")
_REVISIONS = ("progress", "sync", "idempotency", "lock", "change", "update", "publickey")
_NOT_BOOKMARK = "".join(f"(?<!{word})(?<!{word}[_-])" for word in _PAGES + _REVISIONS)
_NAME = (
    rf"(?i:(?P<password>passw(?:or)?d|passphrase|_pass|_pwd)|secret(?:[_-]?key(?:_base)?)?|{_NOT_BOOKMARK}token"
    rf"|(?:{'|'.join(_KEY_KINDS)})[_-]?key)"
    # One of several is told from the others by a number or a stage.
    r"(?:_?\d{1,2}|_(?:DEV|LIVE|NEW|OLD|PROD|PRODUCTION|STAGING|TEST))?"
)
_VALUE = r"[\w!#$%*+,./:=?@^~-]{8,512}+"
# A colon with no space after it is part of an address, such as an ARN.
_BARE_VALUE = r"(?<!:)(?=\w|[+/][A-Za-z0-9+/]{20})[\w!#%*+./=@^~-]{8,512}+"
_BARE_END = r"""(?=[\s"',;&)}]|\\[nr"]|</|\Z)"""
# In a shell, what follows `NAME= ` is a command.
_ASSIGN = r"(?:=|(?:: ?(?:&?str|[Ss]tring|bytes))?[ \t]{1,40}+(?::?=|=>)[ \t]{0,40}+|[ \t]?:[ \t]{0,40}+)"

_SECRET_NAME = re.compile(_NAME + r"\Z", re.ASCII)
_WHOLE_VALUE = re.compile(r"[^\s()\[\]{}<>`;|&'\"\\]{8,512}")
# A name, perhaps the end of its own quotes, a sign, and a value with or without quotes.
_ASSIGNMENT = re.compile(
    rf"""(?P<name>{_NAME})(?:\\?["']\]?)?(?P<sign>{_ASSIGN})"""
    rf"""(?:b?(?P<quote>\\?["'])(?P<quoted>{_VALUE})(?P=quote)|(?P<bare>{_BARE_VALUE}){_BARE_END})""".encode()
)
# A name and its value as two fields, as in Kubernetes, ECS and .NET settings. The value may be on the next line.
_PAIR = re.compile(
    rf"""(?P<name>{_NAME})["']?,?(?:\r?\n)?[ \t]{{1,40}}+"?[Vv]alue"?(?:: ?|=)"""
    rf"""(?:(?P<quote>["'])(?P<quoted>{_VALUE})(?P=quote)|(?P<bare>{_BARE_VALUE}){_BARE_END})""".encode()
)
_NAME_FIELD = r"""(?i:name|key)"?[:=] ?["']?[\w.:-]*"""
_PAIR_START = re.compile(rf"{_NAME_FIELD}\Z".encode())
_HALF_A_PAIR = re.compile(rf"""{_NAME_FIELD}{_NAME}["']?,?(?:\r\n?|\n)\Z""", re.ASCII)
# A value after a space, an element's text, and the argument after a variable's name, as in `getenv("TOKEN", "...")`.
_INTRODUCED = re.compile(
    rf"""(?P<name>{_NAME})(?: {{1,40}}+(?P<quote>["']?)(?P<spaced>{_BARE_VALUE})(?P=quote){_BARE_END}"""
    rf"""|>(?P<element>{_VALUE})</|(?<=[A-Z])["'], ?["'](?P<argument>{_VALUE})["']\))""".encode()
)
# Only an option, a Dockerfile's variable and a macro have their value after a mere space.
_SPACED_START = re.compile(rb"(?<![\w-])(?:--[a-z-]*|(?:ENV|#define) \w*)\Z")
_SCHEME = rb'(?i:bearer|basic|(?:(?<=authorization: )|(?<=authorization": "))token)'
_IN_HEADER = re.compile(_SCHEME + rb""" ([\w.~+/-]{12,4096}+={0,2}+)(?=[\s"',;\\]|\Z)""")
# A password that repeats the user's name is the default of a development database.
_LOGIN = rb"(?P<user>[\w.%+@-]{0,128}+):(?!(?P=user)[@\s])(?P<password>[\w!$%*+,.=^~-]{6,256}+)"
_IN_URL = re.compile(rb"://" + _LOGIN + rb"@")
_IN_CURL = re.compile(rb"""curl (?:[^\r\n;|&]{0,256}? )?(?:-u|--user) ["']?""" + _LOGIN + rb"""(?=[\s"']|\Z)""")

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
# Words joined in any of the ways that identifiers are.
_WORDS_ONLY = re.compile(
    r"[_.:/-]*+(?:(?:[A-Z]*+[a-z]{2,}+|[A-Z]{2,}+|I[dns]|No|To|O[fnr]|By|At|[A-Za-z]\b)[_.:/=,-]*+)++"
)
_NUMBERED_LABEL = re.compile(r"(?:[a-z]{2,12}+[_.-])++v?\d{1,3}+(?:[_.-][a-z]{2,12}+)*+")
_ABOUT_SECRETS = re.compile("pass|secret|token|key", re.IGNORECASE)
_DIGITS_AMONG_LETTERS = re.compile(r"\d[A-Za-z]")
_EXPRESSION = re.compile(r"[A-Za-z_]\w*+(?P<operands>(?:[.*+/=][A-Za-z_]\w*+)*+)[!.]?")
_SNAKE_CASE = re.compile(r"_*+[a-z]++\d*+(?:_++[a-z]*+\d{0,3}+)++")
_MIN_PLAIN_PASSWORD = 12
_NAME_ENDING = 40


def find(data: bytes, position: int) -> tuple[int, int] | None:
    """The credential that the name, scheme or URL at this position introduces."""
    if match := _ASSIGNMENT.match(data, position):
        return _assigned(match, in_environment=match["name"].isupper() and match["sign"].rstrip() in (b"=", b":"))
    if (match := _PAIR.match(data, position)) and _follows(_PAIR_START, data, position):
        return _assigned(match, in_environment=False)
    if match := _IN_HEADER.match(data, position):
        return match.span(1) if _is_literal(match[1].decode(), password=False) else None
    if match := _INTRODUCED.match(data, position):
        part = str(match.lastgroup)
        if part == "spaced" and not _follows(_SPACED_START, data, position):
            return None
        return match.span(part) if _is_literal(match[part].decode(), password=bool(match["password"])) else None
    if match := _IN_URL.match(data, position) or _IN_CURL.match(data, position):
        value = match["password"].decode()
        is_example = _NOT_LITERAL.match(value) or (_WORDS_ONLY.fullmatch(value) and _ABOUT_SECRETS.search(value))
        return None if is_example else match.span("password")
    return None


def unfinished(text: str) -> int:
    """Where the last line names a credential that the next may hold, or else the text's length."""
    match = _HALF_A_PAIR.search(text, max(0, len(text) - 2 * _NAME_ENDING))
    return match.start() if match else len(text)


def is_credential(name: str, value: str) -> bool:
    """Whether a string is a credential, given the key that it stands under in a JSON object."""
    match = _secret_name(name[-_NAME_ENDING:])
    return bool(match and _WHOLE_VALUE.fullmatch(value) and _is_literal(value, password=bool(match["password"])))


@lru_cache(maxsize=1024)
def _secret_name(ending: str) -> re.Match[str] | None:
    # The same few keys recur in every action.
    return _SECRET_NAME.search(ending)


def _follows(start: re.Pattern[bytes], data: bytes, position: int) -> bool:
    return start.search(data, max(0, position - _NAME_ENDING), position) is not None


def _assigned(match: re.Match[bytes], *, in_environment: bool) -> tuple[int, int] | None:
    part = "quoted" if match["quoted"] else "bare"
    value, password = match[part].decode(), bool(match["password"])
    if part == "bare" and _is_code(value, in_environment=in_environment, password=password):
        return None
    return match.span(part) if _is_literal(value, password=password) else None


def _is_literal(value: str, *, password: bool) -> bool:
    if _NOT_LITERAL.match(value) or _CONSTANT.fullmatch(value) or not any(map(str.isalnum, value)):
        return False
    if not password and _NUMBERED_LABEL.fullmatch(value) and not _ABOUT_SECRETS.search(value):
        return False
    if _WORDS_ONLY.fullmatch(value):
        # People make passwords of words. Under any other name, words are a label or the name of something else.
        return password and len(value) >= _MIN_PLAIN_PASSWORD and "." not in value and not _ABOUT_SECRETS.search(value)
    return password or not value.replace("_", "").isdigit()


def _is_code(value: str, *, in_environment: bool, password: bool) -> bool:
    """Whether a value without quotes is a variable or an expression. After `NAME=`, a single word is neither."""
    match = _EXPRESSION.fullmatch(value)
    if not match or (in_environment and not match["operands"]):
        return False
    if _ABOUT_SECRETS.search(value) or _SNAKE_CASE.fullmatch(value):
        return True
    if password and not match["operands"]:
        return not any(map(str.isdigit, value))
    # Names seldom have digits among their letters.
    return len(_DIGITS_AMONG_LETTERS.findall(value)) < 2
