"""The egress proxy, which is the only network access that a sandboxed command or a browser has.

It connects only to allowed hosts, and closes every connection when it stops.
"""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from weakref import WeakSet

import h11

from agents.confine.egress.connections import connect, request_target
from agents.confine.egress.deadline import CALL_SECONDS, STEP_SECONDS, Deadline
from agents.confine.egress.forwarding import Peer, Traffic, accept_tunnel, forward, hang_up, splice
from agents.confine.egress.hosts import Host, parse_host
from agents.confine.egress.intake import Rejected
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.errors import Failed, Invalid, Problem, Refused, TooMany

MAX_CLIENTS = 128
MAX_REFUSALS = 20


class Proxy:
    def __init__(self, hosts: Sequence[Host], reach: Reach) -> None:
        self._hosts = hosts
        self.reach = reach
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        # Where they lead. A client's is entered before its host is admitted, so none can slip past a change of mind.
        self._destinations: dict[socket.socket, Host] = {}
        self._refused: dict[str, str] = {}
        self._retired: WeakSet[socket.socket] = WeakSet()

    @property
    def refused(self) -> dict[str, str]:
        """The first few `host:port` that were turned away, each with the reason."""
        with self._lock:
            return dict(self._refused)

    def take_refused(self) -> dict[str, str]:
        """The same, which are then forgotten."""
        with self._lock:
            refused, self._refused = self._refused, {}
        return refused

    def run(self, listener: socket.socket) -> None:
        """Serve CONNECT and plain HTTP until `stop`, and return once the listener and every client are closed."""
        clients: list[threading.Thread] = []
        with self._held(listener):
            while not self._stopped.is_set() and listener not in self._retired:
                try:
                    connection, _ = listener.accept()
                except OSError:
                    self._stopped.wait(STEP_SECONDS)  # stopped, or out of descriptors for now
                    continue
                clients = [client for client in clients if client.is_alive()]
                if len(clients) >= MAX_CLIENTS:
                    connection.close()
                    continue
                clients.append(threading.Thread(target=self._serve, args=(connection,), name="egress", daemon=True))
                clients[-1].start()
        for client in clients:
            client.join()

    def stop(self) -> None:
        """Relies on a shutdown interrupting `accept`, as it does on Linux."""
        with self._lock:
            self._stopped.set()
            for connection in self._sockets:
                hang_up(connection)

    def stop_listening(self, listener: socket.socket) -> None:
        with self._lock:
            self._retired.add(listener)
            hang_up(listener)

    def drop_connections(self, unwanted: Callable[[Host], bool]) -> None:
        """Cut those that lead to such hosts, and go on serving."""
        with self._lock:
            for connection, host in self._destinations.items():
                if unwanted(host):
                    hang_up(connection)

    def admit(self, host: Host) -> None:
        """Raise `Refused` unless clients may reach the host. The floor is applied afterwards in any case."""
        if not any(named.covers(host) for named in self._hosts):
            raise not_named(host)

    def turned_away(self, host: Host, problem: Problem) -> None:
        with self._lock:
            if isinstance(problem, Refused) and len(self._refused) < MAX_REFUSALS:
                self._refused[str(host)] = problem.message

    def _serve(self, connection: socket.socket) -> None:
        client = Peer(connection, h11.Connection(h11.SERVER))
        # Once a reply has begun or the client has left, hanging up is the only answer there is.
        with self._held(connection), suppress(OSError, h11.ProtocolError):
            try:
                self._attend(client)
            except Problem as problem:
                client.answer(status_of(problem), problem.message)
            except (OSError, h11.ProtocolError):
                client.answer(HTTPStatus.BAD_GATEWAY, "The request or its reply broke off, or was not valid HTTP.")

    def _attend(self, client: Peer) -> None:
        if isinstance(request := client.receive(), h11.Request):
            self.relay(client, request)

    def relay(self, client: Peer, request: h11.Request) -> None:
        if request.method == b"CONNECT":
            with self._upstream(client, connect_target(request), tunnel=True) as upstream:
                upstream.sendall(accept_tunnel(client))
                splice(client.connection, upstream, Traffic())
            return
        url = parse_url(request.target.decode())
        if url.scheme != "http":
            raise Invalid("bad_scheme", "This proxy does not speak TLS for its clients. Use CONNECT for https.")
        with self._upstream(client, url.endpoint, tunnel=False) as upstream:
            forward(client, request, url.host, request_target(url, self.reach), upstream)

    @contextmanager
    def _upstream(self, client: Peer, host: Host, *, tunnel: bool) -> Iterator[socket.socket]:
        with self._lock:
            self._destinations[client.connection] = host
        try:
            # This comes before any lookup, because a DNS query would itself carry data out.
            self.admit(host)
            upstream = connect(host, self.reach, Deadline(CALL_SECONDS, self._stopped), tunnel=tunnel)
        except (Refused, Failed) as problem:
            self.turned_away(host, problem)
            raise
        with self._held(upstream):
            with self._lock:
                self._destinations[upstream] = host
            yield upstream

    @contextmanager
    def _held(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Keep a socket where `stop` finds it, and close it afterwards."""
        with connection:
            with self._lock:
                self._sockets.add(connection)
                if self._stopped.is_set():
                    hang_up(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._sockets.remove(connection)
                    self._destinations.pop(connection, None)


def not_named(host: Host) -> Refused:
    return Refused("host_not_named", f"The command did not name {host}. Add it to `network` and run again.")


def connect_target(request: h11.Request) -> Host:
    host = parse_host(request.target.decode())
    if host.port is None:
        raise Invalid("bad_host", f"CONNECT needs a port, as in {host}:443.")
    return host


def status_of(problem: Problem) -> HTTPStatus:
    match problem:
        case Rejected():
            return problem.status
        case Refused() | TooMany():
            return HTTPStatus.FORBIDDEN
        case Invalid():
            return HTTPStatus.BAD_REQUEST
    return HTTPStatus.BAD_GATEWAY
