"""The names and values in a file of settings, whatever its format.

Such files are often half edited, templated or commented out, so each way of writing a value is looked for by itself
and no parser of a whole document is used. A value may be given more than once, and in more than one reading.
"""

import csv
import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from vault import envfile
from vault.parts import looks_random

GIT_CONFIG = ".git/config"

_DOCUMENT = re.compile(r"\.(?:json|ya?ml|xml|tfstate)\b", re.IGNORECASE)
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,128}+)"
_GIVEN = _NAME + r"""["']?[ \t]*+(?:=>|[:=])[ \t]*+"""
_STRING = r"""(?:"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>(?:[^'\n]|'')*+)')"""
_QUOTED = re.compile(rf"""{_GIVEN}(?:(?P<triple>"{{3}}|'{{3}})\n?(?P<long>[^\n]{{1,512}}?)\n?(?P=triple)|{_STRING})""")
# A line that is commented out often holds the value for another stage.
_BARE = re.compile(
    rf"""^[ \t#;-]*+(?:export[ \t]++|//\S{{1,256}}:)?{_NAME}[ \t]*+(?:=|:[ \t])[ \t]*+(?P<bare>[^\s"'].*)""",
    re.MULTILINE,
)
_PROPERTY = re.compile(rf"^{_NAME}:(?P<bare>[^\s/].*)", re.MULTILINE)
# After another word, as in `declare -x`, `set` or a condition.
_VARIABLE = re.compile(r"""(?m)(?<=\S )(?<!^export )(?P<name>[A-Z][A-Z\d_]{0,127}+)=(?P<bare>[^\s"';]++)""")
_DEFAULT = re.compile(r"""\$\{(?P<name>\w{1,128}+):?[-=]["']?(?P<bare>[^}"'\n]{1,512}+)["']?\}""")
_ELEMENT = re.compile(r"<(?P<name>[\w.-]{1,128})>(?:<!\[CDATA\[(?P<raw>.{1,512}?)\]\]>|(?P<escaped>[^<\n]++))</")
_DEFINED = re.compile(r"""define\(\s*+['"](?P<name>\w{1,128})['"]\s*+,\s*+(['"])(?P<bare>[^\n]{1,512}?)\2\s*+\)""")
# A list in brackets, or the lines below a name that have no names of their own: a list, or a YAML block.
_SEVERAL = re.compile(
    _GIVEN + r"(?:\[(?!redacted:)(?P<listed>[^][{}]{1,4096}+)\]"
    r"|(?:[>|][-+\d]{0,2})?[ \t]*+(?P<below>(?:\n(?:[ \t]*+- |[ \t]++)(?![-#{\[])(?:[^\n:=]|:(?=\S))++=*+(?!.))++))"
)
_ITEM = re.compile(rf"""(?:- )?(?:{_STRING}|(?P<bare>[^\s"',][^\n,]*+))""")
# The rest of git's settings, such as a signing key's id or a branch's name, only look like secrets.
_GIT_LOGIN = re.compile(r"""\w{1,16}://[^\s/@"]++@[^\s"]++""")
_GIT_HEADER = re.compile(r"(?i:extraheader[ \t]*+=[ \t\"]*+authorization:[ \t]*+\w++[ \t]++)([\w+/=.-]++)")
_COMMENT = re.compile(r"\s#.*")
_NETRC = re.compile(r'\bpassword\s++"?((?<=")[^"\n]++|\S++)')
_PGPASS = re.compile(r"^(?:[^:#\n]*+:){4}(\S+)", re.MULTILINE)
_ADDRESS_LINE = re.compile(r"^\w+://\S+", re.MULTILINE)
_KEY_ALONE = re.compile(r"[\w+/=.:-]{16,}")
_NAMED_FOR_ITS_VALUE = re.compile(r"(?i)(.*(?:pass(?:word|wd)?|token|key))(?:\.txt)?")
_LINE_ALONE = re.compile(r"(?![#{\[<]|[\w. -]++(?:=[^=]|: )).++")
_WORD_IN_NOTES = re.compile(r"(?<!\S)[^\s=:/]{12,}+(?!\S)")

Pair = tuple[str, str]


def is_document(filename: str) -> bool:
    return bool(_DOCUMENT.search(filename.rpartition("/")[2]))


def pairs(filename: str, text: str) -> Iterator[Pair]:
    if filename.endswith(GIT_CONFIG):
        yield from (("password", found) for form in (_GIT_LOGIN, _GIT_HEADER) for found in form.findall(text))
        return
    name, forms = filename.rpartition("/")[2], [_BARE, _DEFINED, _DEFAULT]
    if not is_document(filename):
        yield from ((entry.name, entry.value) for entry in envfile.entries(text)[0] if not _is_list(entry.value))
        forms += [_VARIABLE, _PROPERTY] if ".properties" in name else [_VARIABLE]
    yield from ((match["name"], match["long"] or _unquoted(match)) for match in _QUOTED.finditer(text))
    for match in (match for form in forms for match in form.finditer(text)):
        if not _is_list(value := _COMMENT.sub("", match["bare"]).strip()):
            yield match["name"], value
    for match in _ELEMENT.finditer(text):
        yield match["name"], match["raw"] or html.unescape(match["escaped"].strip())
    yield from _items(text)
    yield from _cells(text) if ".csv" in name.lower() else ()
    yield from _unnamed(name, text)


def _items(text: str) -> Iterator[Pair]:
    """Only under a secret-like name, since other lists are mostly of ids and hashes."""
    for match in _SEVERAL.finditer(text):
        if envfile.is_secret_name(envfile.words_of(match["name"])):
            for item in _ITEM.finditer(_COMMENT.sub("", match["listed"] or match["below"])):
                yield match["name"], (item["bare"] or "").strip() or _unquoted(item)


def _cells(text: str) -> Iterator[Pair]:
    """Each under its column's heading, as a cloud's console and a password manager export them."""
    delimiter = max(",;\t", key=text.count)
    with suppress(csv.Error):
        rows = (row for row in csv.reader(text.splitlines(), delimiter=delimiter) if sum(map(bool, row)) > 1)
        headings = next(rows, [])
        for row in rows:
            yield from zip(headings, map(str.strip, row), strict=False)


def _unnamed(name: str, text: str) -> Iterator[Pair]:
    """The values that are known by their place or their look."""
    yield from (("password", address) for address in _ADDRESS_LINE.findall(text))
    if lines := _NETRC if "netrc" in name else _PGPASS if "pgpass" in name else None:
        yield from (("password", password) for password in lines.findall(text))
    elif _KEY_ALONE.fullmatch(key := text.strip()) and "=" not in key.rstrip("=") and looks_random(key):
        yield "secret", key
    elif (named := _NAMED_FOR_ITS_VALUE.fullmatch(name)) and _LINE_ALONE.fullmatch(key):
        yield named[1], key
    elif name.lower().endswith(".txt") and "-----BEGIN" not in text:
        yield from (("secret", word) for word in _WORD_IN_NOTES.findall(text) if looks_random(word))


def _is_list(value: str) -> bool:
    return value.startswith(("[", "{")) and '"' in value


def _unquoted(match: re.Match[str]) -> str:
    if match["single"]:
        return match["single"].replace("''", "'")
    value = match["double"] or ""
    with suppress(ValueError):
        return str(json.loads(f'"{value}"')).encode(errors="replace").decode()
    return value
