import socket
import threading
from ipaddress import ip_address

import pytest

from agents.confine.egress.connections import connect
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.hosts import Host
from agents.confine.reach import Reach
from agents.errors import Failed, Refused
from tests.support.sites import Raw, Reply, site

LOOPBACK = [ip_address("127.0.0.1")]


def open_to(host, reach, resolver=None, cancelled=None):
    return connect(host, reach, Deadline(20, cancelled or threading.Event()), tunnel=True, resolver=resolver)


def test_a_name_that_resolves_to_a_private_address_gets_no_connection():
    with site() as server:
        with pytest.raises(Refused, match="private hosts"):
            open_to(Host("rebind.test", server.port), Reach(), lambda name: LOOPBACK)
        assert server.connections == 0


def test_the_connection_goes_to_the_checked_address_without_a_second_lookup():
    answers = [LOOPBACK]
    with site() as server:
        host = Host("nas.test", server.port)
        with open_to(host, Reach(private_hosts=(str(host),)), lambda name: answers.pop()) as connection:
            assert connection.getpeername() == ("127.0.0.1", server.port)


def test_an_unknown_name_fails():
    def resolver(name):
        raise socket.gaierror

    with pytest.raises(Failed, match="Check its spelling"):
        open_to(Host("missing.test", 443), Reach(), resolver)


def test_a_lookup_that_hangs_does_not_outlast_a_cancel():
    cancelled, released = threading.Event(), threading.Event()

    def resolver(name):
        cancelled.set()
        released.wait()

    try:
        with pytest.raises(Failed, match="cancelled"):
            open_to(Host("slow.test", 443), Reach(), resolver, cancelled)
    finally:
        released.set()


def test_behind_the_operators_proxy_a_name_is_resolved_there():
    with site({"*": Raw([b"HTTP/1.1 200 OK\r\n\r\nfirst bytes"])}) as proxy:
        with open_to(Host("docs.test", 443), Reach(proxy=proxy.url)) as connection:
            assert connection.recv(11, socket.MSG_WAITALL) == b"first bytes"
        assert [(seen.method, seen.target) for seen in proxy.requests] == [("CONNECT", "docs.test:443")]


def test_a_refusal_by_the_operators_proxy_fails():
    with site({"*": Reply(status=403)}) as proxy, pytest.raises(Failed, match="operator's proxy"):
        open_to(Host("docs.test", 443), Reach(proxy=proxy.url))


def test_the_operators_proxy_is_no_way_to_a_private_address():
    with site() as proxy, site() as server:
        with pytest.raises(Refused):
            open_to(Host("127.0.0.1", server.port), Reach(proxy=proxy.url))
        assert proxy.connections == server.connections == 0
