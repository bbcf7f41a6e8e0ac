"""Lists the encoded forms of a secret's value, such as base64 and URL escaping. The redactor looks for them all."""

import base64
import html
import json
import re
from collections.abc import Iterator
from itertools import product
from urllib.parse import quote, quote_plus

from vault.public_half import is_public, public_spellings

# Shorter values occur in ordinary text by chance.
MIN_LENGTH = 8
MIN_LINE_LENGTH = 12

_URL_SAFE = str.maketrans("+/", "-_")
_GO_JSON = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&"})
_DOTNET_JSON = re.compile(r"""\\"|[<>&'+`\x7f-\uffff]""")
# The punctuation that each way of escaping leaves as it is.
_KEPT_IN_URLS = (
    "",
    "/",
    "!*'()",  # encodeURIComponent
    "!#$&'()*+,/:;=?@",  # encodeURI
    "!$%&()*+,/:;=?@[\\]^`{|}",  # a browser, in a query
    "!$%&'()*+,/:;=@[]",  # in a path
    "!#$%&'()*+,/:;=?@[\\]^{|}",  # in a fragment
)
_PERCENT_ESCAPE = re.compile("%[0-9A-F]{2}")


def spellings(value: str) -> set[str]:
    if len(value) < MIN_LENGTH:
        return set()
    unix = value.strip().replace("\r\n", "\n")
    public = public_spellings(value)
    found = {line for line in _lines(value) if not is_public(line.encode(), public)}
    if len(unix) >= MIN_LENGTH:
        found.update([_printed_utf16(line) for line in (found if "\n" in unix else [unix])])
    for text in {value, unix, unix.replace("\n", "\r\n")}:
        if len(text) >= MIN_LENGTH:
            data = text.encode()
            found.update([text, data.hex(), data.hex().upper()])
            found.update(_base64(data), url_escaped(text), _json_escaped(text), _markup_escaped(text), _quoted(text))
    return found


def _lines(text: str) -> Iterator[str]:
    """A search prints one line of a value, and YAML indents them all. Lines with spaces are headings or prose."""
    for line in text.splitlines():
        words = line.split()
        if len(words) == 1 and len(words[0]) >= MIN_LINE_LENGTH:
            yield words[0]


def _printed_utf16(line: str) -> str:
    """As a command's output has a UTF-16 file, such as PowerShell writes: with U+FFFD for each NUL."""
    return line.encode("utf-16-le").removesuffix(b"\0").decode(errors="replace").replace("\0", "\ufffd")


def _base64(data: bytes) -> Iterator[str]:
    whole = base64.b64encode(data).decode()
    forms = [whole, whole.rstrip("=")]
    # Inside longer data the value starts at one of three offsets, and shares its edge characters with its neighbours.
    for offset, shared in enumerate((0, 2, 3)):
        forms.append(base64.b64encode(bytes(offset) + data).decode()[shared : (offset + len(data)) * 4 // 3])
    for form in forms:
        yield from (form, form.translate(_URL_SAFE))
    yield quote(whole, safe="")
    # The base64 command breaks its lines.
    yield from _lines(base64.encodebytes(data).decode())


def url_escaped(text: str) -> Iterator[str]:
    # A browser's form leaves the star and escapes the tilde, which a URL's normal form then restores.
    submitted = quote_plus(text, safe="*")
    forms = {submitted, submitted.replace("~", "%7E"), quote_plus(text)}
    for form in {*forms, *(quote(text, safe=kept) for kept in _KEPT_IN_URLS)}:
        yield from (form, _PERCENT_ESCAPE.sub(lambda escape: escape[0].lower(), form))


def _json_escaped(text: str) -> Iterator[str]:
    plain, unicode = json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
    yield _DOTNET_JSON.sub(lambda found: f"\\u{ord(found[0][-1]):04X}", unicode)
    yield from (plain, unicode, plain.replace("/", "\\/"), unicode.translate(_GO_JSON), json.dumps(plain)[1:-1])


def _markup_escaped(text: str) -> Iterator[str]:
    bare = html.escape(text, quote=False)
    for double, single in product(('"', "&quot;", "&#34;"), ("'", "&#x27;", "&#39;", "&apos;")):
        yield bare.replace('"', double).replace("'", single)


def _quoted(text: str) -> Iterator[str]:
    """As a traceback, a shell's trace, an SQL dump and a CSV file have it."""
    yield from (repr(text)[1:-1], repr(text.encode())[2:-1], text.replace('"', '""'))
    yield from (text.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'", "''"))
