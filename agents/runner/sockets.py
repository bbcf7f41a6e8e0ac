"""Keep-alive settings for runner connections, so that a connection closes when the other end stops responding."""

import socket

PING_SECONDS = 5
PONG_SECONDS = 10


def limit_sending(end: socket.socket) -> None:
    """A write that nobody takes would block for many minutes, and no ping can pass it. Only Linux can limit that."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * (PING_SECONDS + PONG_SECONDS))
