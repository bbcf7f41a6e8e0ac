"""The one parser of `host[:port]`. A secret's bindings and the network floor share it, so they cannot disagree."""

import re

import ada_url

MAX_NAME_LENGTH = 253
MAX_PORT = 65535

_AUTHORITY = re.compile(r"(?P<name>\[[0-9A-Fa-f:.]+\]|[^\s\[\]:/\\@?#]{1,1000})(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def split(text: str) -> tuple[str, int | None] | None:
    """The normal form of the name, and the port as written. None if the text is no host.

    The name is read as a browser would read it: lower-case ASCII with no final dot, or an IP address with no brackets.
    """
    match = _AUTHORITY.fullmatch(text)
    if not match or not (name := _normal_name(match["name"])):
        return None
    return name, int(match["port"]) if match["port"] else None


def join(name: str, port: int | None = None) -> str:
    name = f"[{name}]" if ":" in name else name
    return name if port is None else f"{name}:{port}"


def _normal_name(text: str) -> str | None:
    try:
        name = ada_url.URL(f"http://{text}/").hostname
    except ValueError:
        return None
    if name.startswith("["):
        return name[1:-1]
    name = name.removesuffix(".")
    return name if len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) else None
