"""Resolves a host name and opens a TCP connection for a seat, directly or through the operator's proxy.

No other code opens a seat's connections. A direct connection goes to the very address that the network floor has just
checked.
"""

import os
import re
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from agents.confine.egress.addresses import check_addresses, check_without_dns, is_in_draft
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.hosts import Host, parse_proxy
from agents.confine.egress.ranges import Address
from agents.confine.egress.urls import Url
from agents.confine.reach import Reach
from agents.errors import Failed

# How long a silent address is given while the host has another to try.
CONNECT_ATTEMPT_SECONDS = 3
MAX_PROXY_REPLY_BYTES = 16_384

Resolver = Callable[[str], Sequence[Address]]


def system_resolver(name: str) -> list[Address]:
    return [ip_address(answer[4][0]) for answer in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]


def connect(
    host: Host, reach: Reach, deadline: Deadline, *, tunnel: bool, resolver: Resolver = system_resolver
) -> socket.socket:
    """Open a blocking socket to a host that has a port, or raise `Refused` or `Failed`.

    Without `tunnel` it may lead to the operator's proxy, so requests on it must be addressed by `request_target`.
    """
    if reach.draft_ports and is_in_draft(host, reach):
        return reach.draft_ports(host.ports[0])
    check_without_dns(host, reach)
    if not _is_proxied(host, reach):
        addresses = _look_up(host, deadline, resolver)
        check_addresses(host, addresses, reach)
        return _dial_any(host, addresses, deadline)
    proxy = parse_proxy(reach.proxy)
    with ExitStack() as on_error:
        connection = on_error.enter_context(_dial_any(proxy, _look_up(proxy, deadline, resolver), deadline))
        if tunnel:
            _open_tunnel(connection, host, deadline)
        on_error.pop_all()
    return connection


def request_target(url: Url, reach: Reach) -> bytes:
    # Proxies commonly allow tunnels to port 443 alone, so plain HTTP is handed over as a whole URL.
    whole = url.scheme == "http" and _is_proxied(url.endpoint, reach)
    return (str(url) if whole else url.path + url.query).encode()


def _is_proxied(host: Host, reach: Reach) -> bool:
    return bool(reach.proxy) and str(host) not in reach.private_hosts and not is_in_draft(host, reach)


def _look_up(host: Host, deadline: Deadline, resolver: Resolver) -> Sequence[Address]:
    if known := host.addresses:
        return known
    deadline.step()
    # A lookup cannot be interrupted, so it gets a thread that can be left behind.
    executor = ThreadPoolExecutor(1, thread_name_prefix="dns")
    lookup = executor.submit(resolver, host.name)
    executor.shutdown(wait=False)
    try:
        return deadline.result(lookup)
    except OSError as error:
        raise Failed("unknown_host", f"No address was found for {host.name}. Check its spelling.") from error


def _dial_any(host: Host, addresses: Sequence[Address], deadline: Deadline) -> socket.socket:
    (port,) = host.ports
    for address in addresses[:-1]:
        with suppress(OSError):
            return _dial(address, port, deadline, time.monotonic() + CONNECT_ATTEMPT_SECONDS)
    try:
        return _dial(addresses[-1], port, deadline, float("inf"))
    except OSError as error:
        raise Failed("unreachable", f"Could not connect to {host}. Check that a server is listening there.") from error


def _dial(address: Address, port: int, deadline: Deadline, give_up_at: float) -> socket.socket:
    deadline.step()
    with ExitStack() as on_error, selectors.DefaultSelector() as selector:
        connection = on_error.enter_context(socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        with suppress(BlockingIOError):
            connection.connect((str(address), port))
        selector.register(connection, selectors.EVENT_WRITE)
        while not selector.select(deadline.step()):
            if time.monotonic() > give_up_at:
                raise TimeoutError
        if code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        connection.setblocking(True)
        on_error.pop_all()
    return connection


def _open_tunnel(connection: socket.socket, host: Host, deadline: Deadline) -> None:
    head = bytearray()
    with suppress(OSError):
        deadline.send_all(connection, f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        # One byte at a time, because whatever follows the head belongs to the tunnel.
        while len(head) < MAX_PROXY_REPLY_BYTES and (byte := deadline.wait_for(connection, lambda: connection.recv(1))):
            head += byte
            if head.endswith(b"\r\n\r\n"):
                break
    if not re.fullmatch(rb"HTTP/1\.[01] 2\d\d.*\r\n\r\n", head, re.DOTALL):
        raise Failed("proxy_failed", f"The operator's proxy did not connect to {host}. Ask the operator to check it.")
    connection.setblocking(True)
