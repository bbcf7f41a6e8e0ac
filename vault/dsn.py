"""The secrets inside a URL or a connection string. Its host, port, user and database are ordinary settings."""

import re
from urllib.parse import unquote

from vault.parts import looks_random

_IS_ADDRESS = re.compile(r"[\w+.:-]+://|\S+@(?:tcp|unix)\(|(?i:(?:\w+:)?(?:host|server|data source|dbname|endpoint)=)")
_LOGIN = re.compile(r"(?:://|\A(?![\w+.:-]+://))(?P<user>[^\s:/@]*):(?P<password>(?!\d+/)[^\s]+)@(?=[\w\[/])")
_FIELD = re.compile(
    r"(?i:password|pwd|secret|token|sig|(?:account|access|api)_?key)="
    r"""(?:'([^']+)'|"([^"]+)"|\{([^}]+)\}|([^;\s]+))"""
)
_KEY = re.compile(r"(?<![\w.-])[\w-]{20,}(?![\w.-])", re.ASCII)


def is_address(value: str) -> bool:
    return _IS_ADDRESS.match(value) is not None


def passwords(value: str) -> list[str]:
    """Each as it is written, and as a program decodes it."""
    if not is_address(value):
        return []
    found = [login["password"] for login in _LOGIN.finditer(value) if login["password"] != login["user"]]
    for field in _FIELD.finditer(value):
        text = field[field.lastindex or 0]
        found.append(text.partition("&")[0] if "?" in value[: field.start()] else text)
    return list(dict.fromkeys([*found, *map(unquote, found)]))


def keys(value: str) -> list[str]:
    """The long random parts of an address, such as the end of a webhook's or the user in a Sentry DSN."""
    return list(filter(looks_random, _KEY.findall(value)))
