"""The network floor: checks that a seat may connect to an IP address and port, whatever its policy says."""

from collections.abc import Iterable

from agents.confine.egress.hosts import Host
from agents.confine.egress.ranges import Address, is_forbidden, is_public
from agents.confine.reach import Reach
from agents.errors import Refused
from agents.policy.inside import is_draft_port


def is_in_draft(host: Host, reach: Reach) -> bool:
    """Whether a connection to the host ends in the run's draft, and so never reaches this machine's own network."""
    return reach.draft_ports is not None and is_draft_port(str(host), reach.private_hosts)


def check_without_dns(host: Host, reach: Reach) -> None:
    """Refuse what can be seen without DNS. A query would carry the name out before anyone had approved it."""
    if is_in_draft(host, reach):
        return
    for port in host.ports:
        check_addresses(Host(host.name, port), host.addresses, reach)


def check_addresses(host: Host, addresses: Iterable[Address], reach: Reach) -> None:
    """Refuse the host unless every one of its addresses is open to the seat."""
    for address in addresses:
        if is_public(address):
            continue
        if is_forbidden(address):
            raise Refused(
                "forbidden_address",
                f"{host} leads to a link-local, cloud metadata, multicast or wildcard address, which no seat may "
                "reach. Use another host.",
            )
        if host.port in reach.own_ports:
            raise Refused(
                "own_port",
                f"Port {host.port} belongs to Seatwarden, its broker or its database, so no seat may reach {host}. "
                "Use another port.",
            )
        if str(host) not in reach.private_hosts:
            raise Refused(
                "private_address",
                f"{host} does not lead to a public address. To reach it, ask the operator to add {host} to this "
                "seat's private hosts.",
            )
