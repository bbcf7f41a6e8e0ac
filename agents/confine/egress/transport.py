"""An httpx transport with connection pooling for a seat's requests.

Every connection is opened by `connect`, which applies the network floor, and every wait obeys the call's deadline.
"""

import selectors
import socket
import ssl
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpcore
import httpx

from agents.confine.egress import trust
from agents.confine.egress.connections import connect
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.hosts import Host
from agents.confine.egress.urls import Url
from agents.confine.reach import Reach

KEEP_SECONDS = 30
MAX_KEPT_CONNECTIONS = 16
MAX_POOLS = 32


@dataclass
class Call:
    """The request that a thread is making. A kept connection serves many, so it cannot hold this itself."""

    url: Url
    reach: Reach
    deadline: Deadline
    sent: bool = False
    # Whether it made a connection, and did not use a kept one.
    dialled: bool = False


current_call: ContextVar[Call] = ContextVar("current_call")


def transport_for(reach: Reach) -> httpx.HTTPTransport:
    """A kept connection is not checked again, so only seats with the very same reach share a pool."""
    return _transport(trust.client_context(), (reach.private_hosts, reach.own_ports, reach.proxy))


@lru_cache(MAX_POOLS)
def _transport(tls: ssl.SSLContext, _key: object) -> httpx.HTTPTransport:
    return _Transport(tls)


class _Transport(httpx.HTTPTransport):
    def __init__(self, tls: ssl.SSLContext) -> None:
        # The parent takes no network backend. Its own pool is never built, so nothing can fall back to that.
        self._pool = httpcore.ConnectionPool(
            ssl_context=tls,
            max_connections=None,
            max_keepalive_connections=MAX_KEPT_CONNECTIONS,
            keepalive_expiry=KEEP_SECONDS,
            network_backend=_Backend(),
        )


class _Backend(httpcore.NetworkBackend):
    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.NetworkStream:
        call = current_call.get()
        call.dialled = True
        return _Stream(connect(Host(host, port), call.reach, call.deadline, tunnel=call.url.scheme == "https"))


class _Stream(httpcore.NetworkStream):
    """httpcore's timeouts start again with every byte, so a slow drip never trips them. The deadline replaces them."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            return current_call.get().deadline.wait_for(self._connection, lambda: self._connection.recv(max_bytes))
        except OSError as error:
            raise httpcore.ReadError from error

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        call = current_call.get()
        call.deadline.step()
        call.sent = True
        try:
            call.deadline.send_all(self._connection, buffer)
        except OSError as error:
            raise httpcore.WriteError from error

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        call = current_call.get()
        self._connection = trust.start_tls(self._connection, ssl_context, call.url.host, call.deadline)
        return self

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return None
        # The pool asks this of an idle connection, to learn whether the server has closed it.
        with selectors.DefaultSelector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            return bool(selector.select(0))

    def close(self) -> None:
        self._connection.close()
