"""A secret's bindings: the hosts that it may be sent to and the seats that may use it.

Host names are normalised, and must match exactly.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from vault import hostnames
from vault.errors import BadInput

MAX_ENTRIES = 100

_IPV4 = re.compile(r"[0-9.]+")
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
        if not (target := hostnames.split(hostnames.join(host.strip("[]"), port))):
            return False
        return any(hostnames.split(bound) in (target, (target[0], None)) for bound in self.hosts)


def bound_to(secrets: Mapping[str, tuple[str, ...]], host: str, ports: Collection[int]) -> list[str]:
    """The names of those secrets, given with their hosts, that may be sent to the host at one of the ports."""
    return [name for name, hosts in secrets.items() if any(Bindings(hosts).reaches(host, port) for port in ports)]


def _binding(text: str) -> str:
    if parts := hostnames.split(text.strip()):
        name, port = parts
        # A browser takes 0x7f.1 for 127.0.0.1, but whoever typed that may not have.
        disguised = _IPV4.fullmatch(name) and name != text.strip().partition(":")[0].removesuffix(".")
        if not disguised and (port is None or 1 <= port <= hostnames.MAX_PORT):
            return hostnames.join(name, port)
    raise BadInput(
        "bad_binding",
        f"{text[:80]!r} is not a host. Write it like api.example.com or [::1]:8443, with no scheme, path or wildcard.",
    )
