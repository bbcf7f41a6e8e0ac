import gzip
import itertools
import random
import socket
import threading
import tracemalloc
import zlib

import pytest

from agents.confine.egress.client import MAX_BODY_BYTES, send
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.errors import Failed, Refused, Uncertain
from tests.support.sites import Raw, Reply, site

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


def call(url, reach=None, *, acts=False, seconds=20, cancelled=None):
    url = parse_url(url)
    reach = reach or Reach(private_hosts=(str(url.endpoint),))
    deadline = Deadline(seconds, cancelled or threading.Event())
    return send("POST" if acts else "GET", url, {}, None, reach, deadline, acts=acts)


def drip(start):
    yield start
    while not threading.Event().wait(0.01):
        yield b"x"


@pytest.mark.parametrize("tls", [False, True])
def test_a_connection_is_kept_and_cookies_are_not(tls):
    with site({"/": Reply(b"hi", headers={"Set-Cookie": "a=b"})}, tls=tls) as server:
        assert [call(server.url).body for _ in range(3)] == [b"hi"] * 3
        assert server.connections == 1
        assert "Cookie" not in server.requests[-1].headers


def test_a_kept_connection_that_the_server_closed_is_replaced():
    with site({"/": Reply(b"hi")}) as server:
        call(server.url, acts=True)
        server.hang_up()
        assert call(server.url, acts=True).body == b"hi"


def test_a_read_is_repeated_once_if_its_kept_connection_is_closed_under_it():
    replies = iter([Reply(b"first"), Raw(), Reply(b"again"), Raw(), Raw()])
    with site({"/": lambda seen: next(replies)}) as server:
        assert [call(server.url).body for _ in range(2)] == [b"first", b"again"]
        with pytest.raises(Failed, match="broke off"):
            call(server.url)
        assert len(server.requests) == 5


def test_a_kept_connection_does_not_serve_a_seat_without_that_private_host():
    with site({"/": Reply()}) as server:
        call(server.url)
        with pytest.raises(Refused):
            call(server.url, Reach())
        with pytest.raises(Refused, match="belongs to Seatwarden"):
            call(server.url, Reach(private_hosts=(server.host,), own_ports=(server.port,)))
        assert len(server.requests) == 1


def test_the_certificate_must_be_for_the_name_and_not_just_the_address():
    with site(tls=True, certified_as=["127.0.0.1"]) as server:
        with pytest.raises(Failed, match="Hostname mismatch"):
            call(server.url, acts=True)
        assert server.requests == []


def test_a_certificate_from_an_unknown_authority_is_rejected(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with site(tls=True) as server, pytest.raises(Failed, match="No secure connection"):
        call(server.url)


def test_proxies_and_netrc_in_the_environment_are_ignored(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password pw")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with site() as proxy, site() as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        call(server.url)
        assert proxy.connections == 0
        assert "Authorization" not in server.requests[0].headers


def test_plain_http_is_handed_to_the_operators_proxy_but_a_private_host_is_reached_directly():
    with site({"*": Reply(b"proxied")}) as proxy, site({"/": Reply(b"direct")}) as server:
        reach = Reach(private_hosts=(server.host,), proxy=proxy.url)
        assert call("http://docs.test/a?b", reach).body == b"proxied"
        assert call(server.url, reach).body == b"direct"
        assert [seen.target for seen in proxy.requests] == ["http://docs.test/a?b"]


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", HEAD], ids=["headers", "body"])
def test_a_slow_drip_stops_at_the_deadline(start):
    with site({"/": Raw(drip(start))}) as server, pytest.raises(Failed, match="did not finish"):
        call(server.url, seconds=0.3)


def test_a_handshake_that_is_never_answered_stops_at_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Failed, match="did not finish"):
        call(f"https://127.0.0.1:{silent.getsockname()[1]}", acts=True, seconds=0.3)


@pytest.mark.parametrize(("acts", "ending"), [(False, Failed), (True, Uncertain)])
def test_a_cancel_ends_the_wait(acts, ending):
    cancelled = threading.Event()

    def cancel(seen):
        cancelled.set()
        return Raw(drip(HEAD))

    with site({"/": cancel}) as server, pytest.raises(ending, match="cancelled"):
        call(server.url, acts=acts, cancelled=cancelled)


@pytest.mark.parametrize("chunks", [[], [b"nonsense\r\n\r\n"], [b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"]])
def test_a_lost_reply_to_a_request_that_acts_is_uncertain_and_is_not_resent(chunks):
    with site({"/": Raw(chunks)}) as server:
        with pytest.raises(Uncertain):
            call(server.url, acts=True)
        assert len(server.requests) == 1


def test_a_failure_before_sending_is_certain():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Failed, match="Could not connect"):
            call(f"http://127.0.0.1:{closed.getsockname()[1]}", acts=True)


def test_an_endless_reply_is_cut():
    with site({"/": Raw(itertools.chain([HEAD], itertools.repeat(b"x" * 65_536)))}) as server:
        reply = call(server.url)
    assert (len(reply.body), reply.cut) == (MAX_BODY_BYTES, True)


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compression_bomb_is_cut_in_bounded_memory(encoding, compress):
    with site({"/": Reply(compress(bytes(12 * MAX_BODY_BYTES)), headers={"Content-Encoding": encoding})}) as server:
        tracemalloc.start()
        try:
            reply = call(server.url)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert (len(reply.body), reply.cut) == (MAX_BODY_BYTES, True)
    assert peak < 6 * MAX_BODY_BYTES


def test_an_oversize_compressed_reply_keeps_its_start():
    data = random.Random(0).randbytes(MAX_BODY_BYTES + 100_000)
    with site({"/": Reply(gzip.compress(data, 0), headers={"Content-Encoding": "gzip"})}) as server:
        reply = call(server.url)
    assert reply.cut
    assert len(reply.body) > MAX_BODY_BYTES / 2
    assert data.startswith(reply.body)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(b"hello")[:-9]), ("deflate", zlib.compress(b"hello")[:-5]), ("br", b"?")],
    ids=["gzip", "deflate", "unknown"],
)
def test_a_reply_that_cannot_be_decompressed_fails(encoding, body):
    with (
        site({"/": Reply(body, headers={"Content-Encoding": encoding})}) as server,
        pytest.raises(Failed, match="compressed"),
    ):
        call(server.url)
