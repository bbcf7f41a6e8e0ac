import gc
import socket
import threading
import time
import weakref
from contextlib import closing, contextmanager, suppress

import pytest

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import parse_url
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors.http_pool import MAX_HEAD_BYTES, Pool
from agents.errors import Failed, Uncertain

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 5\r\n\r\nhello"


@contextmanager
def pool_answering(reply):
    """Its server gives one reply, and hangs up."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with closing(Pool(parse_url(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"))) as pool:
            yield pool


def ask(pool, **headers):
    with pool.exchange("POST", headers, b"{}", Deadline(60, NEVER_STOPPED)) as reply:
        return reply.status, b"".join(reply.chunks())


@pytest.mark.parametrize(
    "reply",
    [
        WHOLE,
        OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: x\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + WHOLE,
    ],
)
def test_a_body_arrives_however_its_end_is_marked(reply):
    with pool_answering(reply) as pool:
        assert ask(pool) == (200, b"hello")


@pytest.mark.parametrize(
    "reply",
    [b"", b"SSH-2.0\r\n", WHOLE[:-1], OK + b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n", WHOLE * 2],
)
def test_a_reply_that_is_cut_off_or_not_one_reply_leaves_the_call_uncertain(reply):
    with pool_answering(reply) as pool, pytest.raises(Uncertain):
        ask(pool)


def test_a_finished_call_is_freed_without_waiting_for_the_garbage_collector():
    call = Deadline(60, NEVER_STOPPED)
    held = weakref.ref(call)
    gc.disable()
    try:
        with pool_answering(WHOLE) as pool, pool.exchange("POST", {}, b"{}", call) as reply:
            assert b"".join(reply.chunks()) == b"hello"
        del call, reply

        assert held() is None
    finally:
        gc.enable()


def test_a_head_past_the_limit_is_given_up():
    reply = OK + b"Padding: " + b"x" * 2 * MAX_HEAD_BYTES + WHOLE.removeprefix(OK.strip())
    with pool_answering(reply) as pool, pytest.raises(Uncertain):
        ask(pool)


def test_a_header_cannot_add_another():
    with pool_answering(WHOLE) as pool:
        with pytest.raises(Failed, match="control character"):
            ask(pool, Name="a\r\nCookie: b")
        assert ask(pool) == (200, b"hello")


@pytest.mark.parametrize(("idle_seconds", "dropped"), [(0, False), (5, True), (20, False), (61, True)])
def test_a_connection_that_its_server_may_be_closing_is_not_used_again(idle_seconds, dropped):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pool = Pool(parse_url(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"))
        with closing(pool):
            pool._idle[pool._connect()] = time.monotonic() - idle_seconds
            assert pool.interrupted() == dropped
