"""Which secret values the text of a credential file holds: env files, settings in any common format, and key files.

Nobody reviews the answer, and each value in it is masked everywhere. So it leaves out settings, placeholders and
ordinary words more strictly than an import does.
"""

import base64
import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from vault import dsn, envfile, settings_formats
from vault.encoded_forms import MIN_LENGTH
from vault.parts import looks_random
from vault.redactor import Redactor, masks
from vault.validation import MAX_VALUE_LENGTH

MIN_SHORT_LENGTH = 4

_USER = re.compile(r"\A[\w.@-]+:")
_RUN = re.compile(r"[\w+/=-]{12,}")
# Under a name that says nothing, a shorter random run is an id, such as a cloud's for a network.
_LONG_RUN = re.compile(r"[\w+/]{20,}")
_WORDS = re.compile(r"[^\W\d]++(?:[ ./:,-]++[^\W\d]++)*+")
_PROSE = re.compile(r"[^\W\da-z_][^\W\d]*+[:.!?]?(?: .*)?|.*(?i:pass|secret|token).*")
# Words are a secret only under a name that ends in one of these.
_SURELY_SECRET = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|salt|mnemonic|seed phrase"
    r"|(?:access|api|app|auth|encryption|master|private|secret|signing) ?key(?: base)?)"
    r"(?: (?:dev|live|new|old|prod|production|staging|test))?\Z"
)
_STOCK = re.compile(
    r"secret|example|minioadmin|changeit|1234567?8?9?0?|root|admin|guest|test(?:ing)?|user|pass|undefined|unset|unused"
    r"|not[ _-]?(?:needed|required|set|used)|anything|dummy|fake|default|database|insecure|local|dev(?:elop)?|staging"
    r"|mysql|mariadb|postgresql|mongodb|redis|rabbitmq|wordpress|keycloak|ollama|lm-studio",
    re.IGNORECASE,
)
_BLANK = re.compile(r"\D*(?:fixme|(?:change|replace)[_-]?(?:me|this)|placeholder)\D*", re.IGNORECASE)
_EXPANDED = re.compile(r"\$[({]|\$[A-Z_]{3}|\A`|\A[\[{(|>]\Z|<%=|\Avar\.")
_PUBLIC_PEM = re.compile(
    r"-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE(?: REQUEST)?|(?:RSA )?PUBLIC KEY|X509 CRL|(?:DH|EC) PARAMETERS)-----"
    r"[\w\s+/=]*+-----END \1-----"
)
# Code that reads settings, and its documentation, is often named after them, as `.env.d.ts` is.
_SOURCE = re.compile(r"\.(?:[cm]?[jt]s|md)\Z")
_PYTHON = re.compile(r"\.py\b")
# Blank, a comment, a heading, a document's punctuation, a conflict marker, or a name that is given a value.
_SETTINGS_LINE = re.compile(
    r"""\s*+(?:|[][#;{}<"'-].*|[=>|]{7}.*|(?:export\s++)?[^\s=]++\s*+=.*|[\w./-]++:(?:\s.*)?)"""
)


@dataclass(frozen=True)
class Credential:
    name: str
    value: str = field(repr=False)


def secret_values(filename: str, text: str) -> list[Credential]:
    """The secrets in a file's text, in the order found. An empty list means that it holds none.

    A value too short to be told from ordinary text comes with what introduces it, as in `DB_PASSWORD=hunter2`.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    is_document = settings_formats.is_document(filename)
    pairs = list(dict.fromkeys(settings_formats.pairs(filename, text)))
    if "remoteRef:" in text:
        # An ExternalSecret's `secretKey` is the name of a field.
        pairs = [pair for pair in pairs if pair[0] != "secretKey"]
    if _PYTHON.search(filename):
        # Whatever is not in quotes there is code.
        pairs = [(name, value) for name, value in pairs if f'"{value}"' in text or f"'{value}'" in text]
    settings = {value for name, value in pairs if not envfile.is_secret(name, value)}
    found: dict[str, str] = {}
    for name, value in pairs:
        for secret in _with_decoded(_secrets_of(name, value, is_document)):
            # A development database often has its user's or its own name for a password.
            if secret not in settings and not _is_stand_in(secret):
                found.setdefault(secret if len(secret) >= MIN_LENGTH else _introduced(name, secret, text), name)
    for start, end, mask in Redactor().spans(text):
        label = mask.removeprefix("[redacted:").removesuffix("]")
        if label != "credential" and not any(text[start:end] in value for value in found):
            found.setdefault(text[start:end], label)
    return [Credential(name, value) for value, name in found.items() if MIN_LENGTH <= len(value) <= MAX_VALUE_LENGTH]


def holds_no_secret(filename: str, data: bytes) -> bool:
    """Whether the file is positively plain: settings without a secret value, or public certificates.

    The answer uncovers a file, so unlike `secret_values` it takes what it does not understand for a secret.
    """
    text = text_of(data).removeprefix("\ufeff").replace("\r\n", "\n")
    if len(data) > envfile.MAX_BYTES or (b"\0" in data and not text):
        return False
    text, certificates = _PUBLIC_PEM.subn("", text)
    if "-----BEGIN" in text or secret_values(filename, text):
        return False
    if certificates and filename.casefold().endswith(".pem"):
        # Tools describe a certificate in free text beside it.
        return True
    is_document = settings_formats.is_document(filename)
    pairs = set(settings_formats.pairs(filename, text))
    if any(_may_be_secret(name, value, is_document) for name, value in pairs):
        return False
    explained = {run for pair in pairs for part in pair for run in _LONG_RUN.findall(part)}
    unexplained = set(_LONG_RUN.findall(text)) - explained
    is_understood = _SOURCE.search(filename) or all(map(_SETTINGS_LINE.fullmatch, text.split("\n")))
    return bool(is_understood) and not any(map(looks_random, unexplained))


def _may_be_secret(name: str, value: str, is_document: bool) -> bool:
    """Also a value that is too short or too much like a word to be masked."""
    if is_document or dsn.is_address(value):
        return not all(map(_is_stand_in, _secrets_of(name, value, is_document)))
    return envfile.is_secret(name, value) and not _is_stand_in(value)


def text_of(data: bytes) -> str:
    """A file's bytes as text. PowerShell writes UTF-16, and a binary file has no text."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return "" if b"\0" in data else data.decode(errors="replace")


def _secrets_of(name: str, value: str, is_document: bool) -> list[str]:
    if dsn.is_address(value):
        return dsn.passwords(value) or dsn.keys(value)
    if _is_stand_in(value) or not envfile.is_secret(name, value):
        return []
    if "\n" in value:
        return [] if "-----BEGIN" in value or not looks_random(value) else [value]
    words = envfile.words_of(name)
    if _SURELY_SECRET.search(words):
        # A file of translations may well be called auth.json.
        is_label = is_document and _PROSE.fullmatch(value) and (" " in value or _WORDS.fullmatch(value.rstrip(":.!?")))
        return [] if is_label else [value]
    runs = (_RUN if envfile.is_secret_name(words) else _LONG_RUN).findall(value)
    return [value] if " " not in value and any(map(looks_random, runs)) else []


def _with_decoded(secrets: list[str]) -> Iterator[str]:
    """Kubernetes, npm and Docker keep a password in base64, the last two also after its user's name."""
    for secret in secrets:
        yield secret
        with suppress(ValueError):
            plain = base64.b64decode(secret, validate=True).decode("ascii").strip()
            if plain.isprintable():
                passwords = dsn.passwords(plain) if dsn.is_address(plain) else [_USER.sub("", plain)]
                yield from (each for each in passwords if len(each) >= MIN_LENGTH and not _WORDS.fullmatch(each))


def _is_stand_in(value: str) -> bool:
    """Whether it is a stock value, a blank, or what a shell or a template would replace."""
    is_computed = _EXPANDED.search(value) and not looks_random(value)
    is_stock = _STOCK.fullmatch(value) or (len(value) < 80 and _BLANK.fullmatch(value))
    return bool(envfile.is_stand_in(value) or is_stock or is_computed or masks(value))


def _introduced(name: str, secret: str, text: str) -> str:
    value = re.escape(secret)
    forms = (
        rf"""{re.escape(name)}["']?[ \t]*[:=][ \t]*(["']?){value}\1|[\w.-]{{0,64}}:{value}@|(?i:password)[= ]{value}"""
    )
    match = re.search(forms, text) if len(secret) >= MIN_SHORT_LENGTH else None
    return match[0] if match else ""
