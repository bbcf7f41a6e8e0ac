"""A client that stalls, or never ends, is refused in bounded time and space. The limits are lowered here."""

import socket
import ssl
import threading
from contextlib import suppress
from itertools import repeat

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress import intake
from agents.confine.egress.forwarding import Peer
from agents.confine.egress.intake import Rejected, Spool
from agents.confine.egress.opening import parse_hello
from agents.errors import Invalid

HEAD = b"POST http://site.test/ HTTP/1.1\r\nHost: site.test\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("start", "rest", "status"),
    [
        (b"", None, 408),
        (HEAD[:30], None, 408),
        (HEAD + b"5\r\nab", None, 408),
        (HEAD, b"1000\r\n" + b"a" * 0x1000 + b"\r\n", 413),
    ],
    ids=["silent", "in the head", "in the body", "endless"],
)
def test_it_is_refused_and_its_disk_space_is_freed(monkeypatch, tmp_path, start, rest, status):
    def send():
        with suppress(OSError):
            theirs.sendall(start)
            for chunk in repeat(rest) if rest else ():
                theirs.sendall(chunk)

    monkeypatch.setattr(intake, "STALL_SECONDS", 5 if rest else 0.05)
    monkeypatch.setattr(intake, "MAX_SPOOLED_BYTES", 1 << 20)
    ours, theirs = socket.socketpair()
    client, spool, sender = Peer(ours, h11.Connection(h11.SERVER)), Spool(tmp_path), threading.Thread(target=send)
    with theirs:
        sender.start()
        with ours, pytest.raises(Rejected) as refusal:
            head = intake.next_head(client, first=True)
            with intake.whole_request(client, head, intake.url_of(head, "http", ()), spool):
                pass
        sender.join()
    assert refusal.value.status == status
    with spool.holding(iter([bytes(1 << 20)])) as body:
        assert body.size == 1 << 20


def greeting():
    context, written = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2", "http/1.1"])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname="site.test").do_handshake()
    return written.read()


@given(st.integers(0, 200), st.binary(min_size=1, max_size=3))
def test_a_tls_greeting_is_read_and_a_damaged_one_raises_nothing_unforeseen(position, damage):
    whole = greeting()
    assert (parse_hello(whole).server_name, parse_hello(whole).protocols) == ("site.test", (b"h2", b"http/1.1"))
    with pytest.raises(Invalid):
        parse_hello(whole[:position])
    with suppress(Invalid):
        parse_hello(whole[:position] + damage + whole[position + len(damage) :])
