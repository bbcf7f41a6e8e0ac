import http.client
import random
import socket
import ssl
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from agents.confine.egress.hosts import parse_host
from agents.confine.egress.proxy import MAX_CLIENTS, MAX_REFUSALS, Proxy
from agents.confine.reach import Reach
from tests.support.sites import Raw, Reply, authority_file, site


@pytest.fixture
def path():
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "proxy"


@contextmanager
def serve_proxy(path, hosts, reach):
    proxy = Proxy(hosts, reach)
    listener = socket.create_server(str(path), family=socket.AF_UNIX)
    server = threading.Thread(target=proxy.run, args=(listener,))
    server.start()
    try:
        yield proxy
    finally:
        proxy.stop()
        server.join()


def proxy_to(path, server):
    return serve_proxy(path, [parse_host(server.host)], Reach(private_hosts=(server.host,)))


@contextmanager
def client(path, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.settimeout(20)
        if request:
            connection.sendall(request.encode())
        yield connection


def reply_on(connection, method="GET"):
    reply = http.client.HTTPResponse(connection, method=method)
    reply.begin()
    return reply


def ask(path, method, target, rest="\r\n"):
    with client(path, f"{method} {target} HTTP/1.1\r\nHost: other.test\r\n{rest}") as connection:
        reply = reply_on(connection, method)
        return reply.status, reply.read()


@contextmanager
def tunnel(path, host):
    with client(path, f"CONNECT {host} HTTP/1.0\r\n\r\n") as connection:
        assert reply_on(connection).status == 200
        yield connection


def test_plain_http_reaches_a_named_host_under_that_name(path):
    with site({"/a": Reply(b"hi")}) as server, proxy_to(path, server) as proxy:
        assert ask(path, "GET", f"{server.url}/a?b", "Proxy-Authorization: x\r\n\r\n") == (200, b"hi")
        assert ask(path, "HEAD", f"{server.url}/a") == (200, b"")
    seen = server.requests[0]
    assert (seen.target, seen.headers.get_all("Host")) == ("/a?b", [server.host])
    assert "Proxy-Authorization" not in seen.headers
    assert proxy.refused == {}


@pytest.mark.parametrize(
    "rest",
    [
        "Content-Length: 5\r\n\r\nhello",
        "Content-Length: 5\r\nExpect: 100-continue\r\n\r\nhello",
        "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n",
    ],
)
def test_a_request_body_is_passed_on(path, rest):
    with site({"/": lambda seen: Reply(seen.body)}) as server, proxy_to(path, server):
        assert ask(path, "POST", server.url, rest) == (200, b"hello")


def test_tls_passes_through_a_tunnel_intact(path):
    data = random.Random(0).randbytes(2_000_000)
    trust = ssl.create_default_context(cafile=authority_file())
    with (
        site({"/": Reply(data)}, tls=True) as server,
        proxy_to(path, server),
        tunnel(path, server.host) as connection,
        trust.wrap_socket(connection, server_hostname="localhost") as secured,
    ):
        secured.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert reply_on(secured).read() == data


def test_a_client_that_has_finished_sending_still_gets_its_reply(path):
    with site({"/": Reply(b"hi")}) as server, proxy_to(path, server), tunnel(path, server.host) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        assert reply_on(connection).read() == b"hi"


def test_a_host_that_was_not_named_gets_no_connection_and_is_reported(path):
    with site() as named, site() as other:
        with serve_proxy(path, [parse_host(named.host)], Reach(private_hosts=(named.host, other.host))) as proxy:
            assert ask(path, "CONNECT", other.host)[0] == 403
            assert ask(path, "GET", other.url)[0] == 403
            assert ask(path, "CONNECT", "data.leak.test:443")[0] == 403
        assert other.connections == 0
    assert list(proxy.refused) == [other.host, "data.leak.test:443"]


def test_naming_a_host_does_not_lift_the_floor(path):
    with site() as server:
        with serve_proxy(path, [parse_host(server.host)], Reach()) as proxy:
            assert ask(path, "CONNECT", server.host)[0] == 403
        assert server.connections == 0
    assert "private hosts" in proxy.refused[server.host]


def test_a_second_request_cannot_ride_along_to_the_operators_proxy(path):
    second = "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    with site({"*": Reply(b"hi")}) as upstream, serve_proxy(path, [parse_host("docs.test")], Reach(proxy=upstream.url)):
        assert ask(path, "GET", "http://docs.test/", f"\r\n{second}") == (200, b"hi")
    assert [seen.target for seen in upstream.requests] == ["http://docs.test/"]


def test_the_list_of_refusals_is_bounded(path):
    with serve_proxy(path, [], Reach()) as proxy:
        for number in range(MAX_REFUSALS + 5):
            ask(path, "CONNECT", f"host{number}.test:443")
    assert len(proxy.refused) == MAX_REFUSALS


@pytest.mark.parametrize(
    ("method", "target"), [("GET", "/"), ("GET", "https://a.test/"), ("CONNECT", "a.test"), ("NOT HTTP", "at all")]
)
def test_a_bad_request_gets_an_error(path, method, target):
    with serve_proxy(path, [], Reach()):
        status, body = ask(path, method, target)
    assert status >= 400
    assert body.startswith(b"Seatwarden: ")


def test_a_lost_reply_is_a_bad_gateway(path):
    with site({"/": Raw()}) as server, proxy_to(path, server):
        assert ask(path, "GET", server.url)[0] == 502


def test_stopping_ends_every_connection_and_thread(path):
    before = set(threading.enumerate())
    with site() as server, ExitStack() as stack:
        with proxy_to(path, server):
            idle = stack.enter_context(client(path, ""))
            tunnelled = stack.enter_context(tunnel(path, server.host))
        assert idle.recv(1) == tunnelled.recv(1) == b""
    assert [thread for thread in set(threading.enumerate()) - before if thread.name == "egress"] == []


def test_clients_beyond_the_limit_are_dropped(path):
    with serve_proxy(path, [], Reach()), ExitStack() as stack:
        clients = [stack.enter_context(client(path, "")) for _ in range(MAX_CLIENTS + 1)]
        assert clients[-1].recv(1) == b""
