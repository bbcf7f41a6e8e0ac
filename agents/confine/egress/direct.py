"""An egress proxy that also serves programs which ignore the proxy variables, such as Node 20 and database clients.

It answers the sandbox's DNS queries itself, with a stand-in address for each name. A connection to that address is
then judged as one to the name. No query leaves the sandbox.
"""

import socket
import struct
import threading
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from agents.confine.egress.forwarding import Peer
from agents.confine.egress.gatekeeper import Access, Gatekeeper
from agents.confine.egress.gateway import Gateway
from agents.confine.egress.hosts import DEFAULT_PORTS, Host, parse_host
from agents.confine.egress.intake import STALL_SECONDS
from agents.errors import Invalid, Problem

DNS_PORT = 53
PORTS = (DNS_PORT, *DEFAULT_PORTS.values())
# The sandbox is lent only TCP listeners.
RESOLVER_FILES = {"/etc/resolv.conf": "nameserver 127.0.0.1\noptions use-vc\n"}
# These lead nowhere but to the proxy. They look public, since many servers refuse a name with a private address.
STAND_INS = IPv4Network("11.64.0.0/16")
MAX_NAMES = 60_000

_HEADER_BYTES = 12
_ADDRESS_QUERY = b"\0\1\0\1"
_ANSWERED, _NO_SUCH_NAME = 0x8180, 0x8183
# The name in the question, type A, class IN, a minute to live, and four bytes of data.
_RECORD = struct.pack("!HHHIH", 0xC000 | _HEADER_BYTES, 1, 1, 60, 4)


class Names:
    """The addresses that have been handed out."""

    def __init__(self) -> None:
        self.by_address: dict[str, str] = {}
        self._by_name: dict[str, IPv4Address] = {}
        self._lock = threading.Lock()

    def answer(self, query: bytes) -> bytes:
        """The reply to a DNS query (RFC 1035). There are only IPv4 addresses."""
        labels, end = [], _HEADER_BYTES
        while end < len(query) and (length := query[end]):
            labels.append(query[end + 1 : end + 1 + length])
            end += 1 + length
        question = query[_HEADER_BYTES : end + 5]
        address = self._address(b".".join(labels).decode("latin-1"))
        record = _RECORD + address.packed if address and query[end + 1 : end + 5] == _ADDRESS_QUERY else b""
        counts = struct.pack("!HHHHH", _ANSWERED if address else _NO_SUCH_NAME, 1, bool(record), 0, 0)
        return query[:2] + counts + question + record

    def _address(self, spelled: str) -> IPv4Address | None:
        try:
            name = parse_host(spelled).name
        except Invalid:
            return None
        with self._lock:
            if name not in self._by_name and len(self._by_name) < MAX_NAMES:
                self._by_name[name] = address = STAND_INS[1 + len(self._by_name)]
                self.by_address[str(address)] = name
            return self._by_name.get(name)


class DirectGateway(Gateway):
    def __init__(self, keeper: Gatekeeper, port: int, spool_folder: Path) -> None:
        super().__init__(keeper, port, spool_folder)
        self._names = Names()

    def _attend(self, client: Peer) -> None:
        connection = client.connection
        address, port = connection.getsockname()
        if name := self._names.by_address.get(address):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._lead(connection, Host(name, port))
        elif port == DNS_PORT:
            self._resolve(connection)
        else:
            super()._attend(client)

    def _lead(self, connection: socket.socket, host: Host) -> None:
        if not self._is_unread(host):
            self._route(connection, (host,), local=False)
            return
        with suppress(Problem, OSError), self._reporting(host):
            self._tunnel(connection, host, Access.TUNNEL)

    def _resolve(self, connection: socket.socket) -> None:
        connection.settimeout(STALL_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), connection.makefile("rb") as queries:
            while query := queries.read(int.from_bytes(queries.read(2))):
                reply = self._names.answer(query)[:0xFFFF]
                connection.sendall(len(reply).to_bytes(2) + reply)
