"""The commands' own WebSocket client, against an independent server."""

import random
import threading
from contextlib import contextmanager

import pytest
from websockets.sync.server import serve

from console.local.websocket import NotAccepted, WebSocket
from tests.support.consoles import PATIENCE_SECONDS


def echo(connection):
    for message in connection:
        assert connection.ping().wait(PATIENCE_SECONDS)
        connection.send(message)
        connection.send([message[:1], message[1:]])


def check_token(connection, request):
    return None if request.headers["Authorization"] == "Bearer right" else connection.respond(403, "No.")


@contextmanager
def server():
    with serve(echo, "127.0.0.1", 0, process_request=check_token) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{serving.socket.getsockname()[1]}"


def test_messages_of_each_kind_and_length_come_back_whole_and_pings_are_answered():
    sizes = (0, 1, 125, 126, 127, 65_535, 65_536, 300_000)
    with server() as url, WebSocket(url, "/", "right") as socket:
        for message in (*map(random.Random(1).randbytes, sizes), "é" * 100):
            socket.send(message)
            assert [socket.receive(), socket.receive()] == [message, message]
        socket.close()
        with pytest.raises(ConnectionError):
            socket.receive()


def test_a_refusal_is_told_from_a_lost_connection():
    with server() as url, pytest.raises(NotAccepted):
        WebSocket(url, "/", "wrong")
