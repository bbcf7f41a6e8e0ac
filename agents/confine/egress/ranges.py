"""Classifies IP addresses as public, private or forbidden.

An IPv4 address embedded in an IPv6 one is classified as the IPv4 address.
"""

from ipaddress import IPv4Address, IPv6Address, ip_network

Address = IPv4Address | IPv6Address

_CARRY_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_GLOBAL_IPV6 = ip_network("2000::/3")
# Protocol assignments, tunnels and documentation, which `is_global` misses in some Python releases.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")))
# The metadata services that are not link-local: Alibaba's, Azure's, and Amazon's and Google's over IPv6.
_METADATA = tuple(map(ip_network, ("100.100.100.200", "168.63.129.16", "fd00:ec2::/32", "fd20:ce::254")))


def is_public(address: Address) -> bool:
    """Whether it is ordinary global unicast."""
    address = _unwrapped(address)
    if is_forbidden(address) or any(address in network for network in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_IPV6)


def is_forbidden(address: Address) -> bool:
    """Whether it is closed even to a seat that lists it among its private hosts."""
    address = _unwrapped(address)
    return (
        address.is_link_local
        or address.is_multicast
        or address.is_unspecified
        or any(address in network for network in _METADATA)
    )


def _unwrapped(address: Address) -> Address:
    if any(address in network for network in _CARRY_IPV4):
        return IPv4Address(address.packed[-4:])
    return address
