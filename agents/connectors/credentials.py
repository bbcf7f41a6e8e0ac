"""Finds credentials in a connector's settings and replaces them with `{{secret:NAME}}`, for storing in the vault."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from agents.confine.egress.urls import parse_url
from agents.connectors.models import Connector
from agents.connectors.sandbox.choices import named_hosts
from agents.tools.web.placeholders import PLACEHOLDER, secret_names
from vault import store
from vault.bindings import Bindings
from vault.encoded_forms import MIN_LENGTH

# No seat can have this name. Bound to it, a connector's key cannot be used by an agent to go round the connector.
NO_SEAT = "_connectors"
_MAX_LABEL_LENGTH = 28

_SECRET_NAME = re.compile(
    r"(?i)((api|access|secret|private)[_-]?key|token|secret|pass(word|phrase)|authorization|cookie|_(pat|pass|pwd))$"
)
# These also name plain settings, such as SORT_KEY. Stored, a plain word would be masked in every result.
_DOUBTFUL_NAME = re.compile(r"(?i)(key|auth|credentials?)$")
_KEY_LIKE = re.compile(r"(?=.*\d)\S{16,}")
_SCHEME = re.compile(r"(?:(?:bearer|basic|token) +)?", re.IGNORECASE)
# A variable that the server or its shell expands, a template's blank, or a default that is also a common word.
_NO_KEY = re.compile(r"\$\{\w+\}|\$[A-Z][A-Z\d_]*|<[\w -]+>|(?i:your[_ -][a-z_ -]+|postgres|password|changeme)")
_SHELL_OPTION = re.compile(r"-[a-z]{0,3}c")
_SHELL_WORD = re.compile(r"""(?:[^\s"';&|]++|"[^"]*+"|'[^']*+')++""")
_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")
# Hosted servers put their key in the path. An id there is hex or a UUID, and has letters of one case only.
_PATH_KEY = re.compile(r"(?<=[^/]/)(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{32,}=*(?![^/?])", re.ASCII)


def bindings(connector: Connector) -> Bindings:
    hosts = [parse_url(connector.url).endpoint] if connector.url else named_hosts(connector)
    return Bindings.parse(map(str, hosts), [NO_SEAT])


def placeholder(name: str) -> str:
    return f"{{{{secret:{name}}}}}"


def extract_secrets(connector: Connector, in_use: set[str]) -> dict[str, str]:
    """Put placeholders in the connector's settings. Returns what they stand for, by names not in use."""
    taker = _SecretExtractor(connector.name, in_use)
    connector.url = taker.address(connector.url, encoded=True)
    connector.headers = {name: taker.named(name, value) for name, value in connector.headers.items()}
    connector.env = {name: taker.named(name, value) for name, value in connector.env.items()}
    before = ["", *connector.command]
    connector.command = [taker.word(word, previous) for word, previous in zip(connector.command, before, strict=False)]
    return taker.values


@dataclass
class _SecretExtractor:
    connector: str
    in_use: set[str]
    values: dict[str, str] = field(default_factory=dict)

    def named(self, name: str, value: str, encoded: bool = False) -> str:
        is_path = value.startswith(("/", "~/", "./")) and "." in value
        is_key = _SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _KEY_LIKE.fullmatch(value))
        rest = _SCHEME.sub("", value, count=1)
        if not is_key or len(value) < MIN_LENGTH or is_path or secret_names(value) or _NO_KEY.fullmatch(rest):
            return self.within(name, value, encoded)
        return value.removesuffix(rest) + self._take(name, rest, encoded)

    def word(self, word: str, previous: str) -> str:
        if _SHELL_OPTION.fullmatch(previous) and " " in word:
            return self.line(word)
        if word.startswith(("http://", "https://")):
            return self.address(word, encoded=False)
        if pair := re.fullmatch(r"([\w-]+)(=|: ?)(?!//)(.+)", word):
            return pair[1] + pair[2] + self.named(pair[1], pair[3])
        follows_option = previous.startswith("--") and "=" not in previous and not word.startswith("-")
        return self.named(previous, word) if follows_option else self.within("argument", word)

    def line(self, line: str) -> str:
        """A shell's line is taken word by word, or all that follows `KEY=` would pass for the key."""
        previous = ""

        def taken(found: re.Match[str]) -> str:
            nonlocal previous
            before, previous = previous, found[0]
            if not (quoted := re.fullmatch(r"""([\w-]+=)?(["'])(.*)\2""", found[0])):
                return self.word(found[0], before)
            name, quote, inner = quoted.groups("")
            return name + quote + self.word(name + inner, before).removeprefix(name) + quote

        return self.within("argument", _SHELL_WORD.sub(taken, line))

    def within(self, label: str, text: str, encoded: bool = False) -> str:
        placed = [found.span() for found in PLACEHOLDER.finditer(text)]
        for start, end, _ in reversed(store.redactor().spans(text)):
            if not any(start < after and before < end for before, after in placed):
                text = text[:start] + self._take(label, text[start:end], encoded) + text[end:]
        return text

    def address(self, url: str, encoded: bool) -> str:
        url = _PARAMETER.sub(lambda pair: f"{pair[1]}={self.named(pair[1], pair[2], encoded)}", url)
        url = self.within("url", url, encoded)
        return _PATH_KEY.sub(lambda key: self._take("url", key[0], encoded), url)

    def _take(self, label: str, value: str, encoded: bool) -> str:
        name = first = f"{self.connector}.{re.sub(r'[^A-Za-z0-9_-]', '_', label.lstrip('-'))[:_MAX_LABEL_LENGTH]}"
        count = 1
        while name in self.values or name in self.in_use:
            count += 1
            name = f"{first}-{count}"
        self.values[name] = unquote(value) if encoded else value
        return placeholder(name)
