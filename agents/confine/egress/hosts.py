"""Parses and normalises host names and ports.

Each host has one spelling, so two can be compared as text. Nothing here queries DNS.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address

from agents.confine.egress.ranges import Address, is_forbidden
from agents.errors import Invalid
from agents.policy.touches import Effect, Kind, Touch
from vault import hostnames
from vault.hostnames import MAX_PORT

DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Host:
    name: str  # lower-case ASCII with no final dot, or an IP address with no brackets
    port: int | None = None  # None stands for both default ports

    def __str__(self) -> str:
        return hostnames.join(self.name, self.port)

    @property
    def scope(self) -> str:
        return f"host:{self}"

    @property
    def ports(self) -> tuple[int, ...]:
        return tuple(DEFAULT_PORTS.values()) if self.port is None else (self.port,)

    @property
    def addresses(self) -> tuple[Address, ...]:
        """Those that are known without DNS: a literal's own, and loopback for `localhost` (RFC 6761)."""
        if self.name == "localhost" or self.name.endswith(".localhost"):
            return ip_address("127.0.0.1"), ip_address("::1")
        try:
            return (ip_address(self.name),)
        except ValueError:
            return ()

    @property
    def is_address(self) -> bool:
        return len(self.addresses) == 1

    @property
    def is_loopback(self) -> bool:
        return any(address.is_loopback for address in self.addresses)

    def covers(self, other: "Host") -> bool:
        return self.name == other.name and all(port in self.ports for port in other.ports)


def parse_host(text: str) -> Host:
    """Read `host[:port]` as a browser would, which takes `0x7f.1` for 127.0.0.1."""
    if not (parts := hostnames.split(text)):
        raise Invalid(
            "bad_host",
            f"{text[:100]!r} is not a host. Write a name or an address, then a port if it needs one, "
            "with no scheme, path or wildcard: example.com, 127.0.0.1:8000 or [::1]:8000.",
        )
    name, port = parts
    if port is not None and not 1 <= port <= MAX_PORT:
        raise Invalid("bad_host", f"{name} cannot have port {port}. Give a port from 1 to {MAX_PORT}.")
    return Host(name, port)


def parse_private_host(text: str) -> Host:
    host = parse_host(text)
    if host.port is None:
        raise Invalid("bad_host", f"The private host {host} has no port. Name exactly one, as in {host}:8000.")
    if any(is_forbidden(address) for address in host.addresses):
        raise Invalid(
            "bad_host",
            f"{host} is a link-local, cloud metadata, multicast or wildcard address, which no seat may reach. "
            "Name the server's ordinary address.",
        )
    return host


def loopback_ports(private_hosts: Iterable[str]) -> dict[int, tuple[Host, ...]]:
    """The private hosts on this machine's loopback, by the port at which each appears inside a sandbox."""
    ports: dict[int, tuple[Host, ...]] = {}
    for host in map(parse_host, private_hosts):
        if host.is_loopback and host.port:
            ports[host.port] = (*ports.get(host.port, ()), host)
    return ports


def parse_proxy(url: str) -> Host:
    scheme, _, authority = url.partition("://")
    if scheme.lower() != "http" or "@" in authority:
        # The URL is not repeated, as it may hold a password.
        raise Invalid("bad_proxy", "Write the proxy as http://host:port, with no user name or password.")
    host = parse_host(authority.removesuffix("/"))
    return Host(host.name, host.port or DEFAULT_PORTS["http"])


def host_touch(tool: str, host: Host) -> Touch:
    """What a command that names this host is judged by. It could send anything there."""
    roots = tuple(
        f"{scheme}://{Host(host.name) if host.port == port else host}/" for scheme, port in DEFAULT_PORTS.items()
    )
    aliases = (host.name, *roots)
    return Touch(tool, Kind.URL, str(host), Effect.SEND, scope=host.scope, aliases=aliases, outward=True)
