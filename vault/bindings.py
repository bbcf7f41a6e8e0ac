"""Where a secret may be sent and which seats may use it. A host has one spelling here, and matches only itself."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass

import idna

from vault.errors import BadInput

MAX_ENTRIES = 100

_HOST_AND_PORT = re.compile(r"(?P<host>\[[^\]%]+\]|[^:\[\]]+)(?::(?P<port>[0-9]{1,5}))?")
# A name that ends in a number would be read as an address by some resolvers, such as 0x7f.1 for 127.0.0.1.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)\Z)[a-z0-9_-]{1,63}")
_MAX_NAME_LENGTH = 253
_SEAT = re.compile(r"\w[\w.-]{0,99}")


@dataclass(frozen=True)
class Bindings:
    # With no hosts the secret is sent nowhere. With no seats it serves every seat.
    hosts: tuple[str, ...] = ()
    seats: tuple[str, ...] = ()

    @classmethod
    def parse(cls, hosts: Iterable[str] = (), seats: Iterable[str] = ()) -> "Bindings":
        hosts, seats = set(hosts), set(seats)
        if max(len(hosts), len(seats)) > MAX_ENTRIES:
            raise BadInput("bad_binding", f"A secret takes at most {MAX_ENTRIES} hosts and as many seats. Name fewer.")
        for seat in seats:
            if not _SEAT.fullmatch(seat):
                raise BadInput("bad_binding", f"{seat[:80]!r} is not a seat's name. Check its spelling.")
        return cls(tuple(sorted({_binding(host) for host in hosts})), tuple(sorted(seats)))

    def serves(self, seat: str) -> bool:
        return not self.seats or seat in self.seats

    def reaches(self, host: str, port: int) -> bool:
        """A bare host stands for all of its ports, and for none of its subdomains."""
        name = _spelling(host)
        return name is not None and (name in self.hosts or f"{name}:{port}" in self.hosts)


def _binding(text: str) -> str:
    match = _HOST_AND_PORT.fullmatch(text.strip())
    if match and (name := _spelling(match["host"])):
        if match["port"] is None:
            return name
        if 0 < (port := int(match["port"])) < 2**16:
            return f"{name}:{port}"
    raise BadInput(
        "bad_binding",
        f"{text[:80]!r} is not a host. Write it like api.example.com or [::1]:8443, with no scheme, path or wildcard.",
    )


def _spelling(host: str) -> str | None:
    if len(host) > _MAX_NAME_LENGTH:
        return None
    try:
        if ":" in host:
            return f"[{ipaddress.IPv6Address(host.removeprefix('[').removesuffix(']'))}]"
        name = (host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()).removesuffix(".")
        return name if _NAME.fullmatch(name) else str(ipaddress.IPv4Address(name))
    except ValueError:
        return None
