"""The rules as pure functions. Nothing here opens a socket."""

from ipaddress import ip_address

import pytest

from agents.confine.egress.addresses import check_addresses, check_without_dns
from agents.confine.egress.hosts import Host, parse_host
from agents.confine.reach import Reach
from agents.errors import Refused

PUBLIC = "93.184.216.34"
NOT_PUBLIC_IPV4 = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "0.1.2.3"),
    *("192.0.2.1", "198.51.100.1", "203.0.113.1", "198.18.0.1", "192.0.0.192", "192.88.99.1", "168.63.129.16"),
    *("224.0.0.1", "240.0.0.1", "255.255.255.255"),
]
NOT_PUBLIC_IPV6 = [
    *("::", "::1", "::7f00:1", "fe80::1", "fec0::1", "fd12::1", "ff0e::1", "100::1", "64:ff9b:1::1"),
    *("2001:db8::1", "3fff::1", "2001::1", "2002:7f00:1::1"),
]
CARRIED = [prefix + address for prefix in ("::ffff:", "64:ff9b::") for address in NOT_PUBLIC_IPV4]


def refusal(host, answers, **reach):
    try:
        check_addresses(parse_host(host), map(ip_address, answers), Reach(**reach))
    except Refused as problem:
        return problem.code
    return None


def test_only_global_unicast_addresses_pass():
    addresses = NOT_PUBLIC_IPV4 + NOT_PUBLIC_IPV6 + CARRIED
    assert [address for address in addresses if not refusal("a.test:443", [address])] == []


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800:220:1::1", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_passes(address):
    assert refusal("a.test:443", [address]) is None


def test_one_private_answer_among_public_ones_refuses_the_host():
    assert refusal("a.test:443", [PUBLIC, "10.0.0.1"]) == "private_address"


def test_a_private_host_opens_exactly_its_name_and_port():
    listed = ("nas.test:8000",)
    assert refusal("nas.test:8000", ["10.0.0.1"], private_hosts=listed) is None
    assert refusal("nas.test:8001", ["10.0.0.1"], private_hosts=listed) == "private_address"
    assert refusal("10.0.0.1:8000", ["10.0.0.1"], private_hosts=listed) == "private_address"


@pytest.mark.parametrize("address", ["169.254.1.1", "fe80::1", "::ffff:169.254.1.1", "fd00:ec2::1", "0.0.0.0"])
def test_a_private_host_that_resolves_to_link_local_is_refused(address):
    assert refusal("nas.test:80", [address], private_hosts=("nas.test:80",)) == "forbidden_address"


def test_the_consoles_own_ports_are_refused_even_when_listed():
    assert refusal("me.test:8731", ["127.0.0.2"], private_hosts=("me.test:8731",), own_ports=(8731,)) == "own_port"


def test_a_public_host_may_use_the_same_port_number_as_the_console():
    assert refusal("a.test:8731", [PUBLIC], own_ports=(8731,)) is None


@pytest.mark.parametrize("name", ["localhost", "app.localhost", "10.0.0.1", "::1"])
def test_screening_refuses_what_is_private_on_its_face(name):
    with pytest.raises(Refused):
        check_without_dns(Host(name), Reach())
