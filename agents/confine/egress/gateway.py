"""The egress proxy of a seat's sandbox, which asks the gate about each connection and reads HTTP and HTTPS.

Nothing is looked up or sent until the gatekeeper has opened the host. What it closes later is cut within a second.
"""

import logging
import select
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

import h11

from agents.confine.egress import intake, opening
from agents.confine.egress.authority import authority
from agents.confine.egress.connections import connect, request_target
from agents.confine.egress.deadline import CALL_SECONDS, Deadline
from agents.confine.egress.exchange import Exchange
from agents.confine.egress.forwarding import Peer, accept_tunnel, forward, hang_up, splice
from agents.confine.egress.gatekeeper import Access, Gatekeeper
from agents.confine.egress.hosts import Host, loopback_ports, parse_host
from agents.confine.egress.intake import STALL_SECONDS, Rejected, Spool
from agents.confine.egress.opening import Hello, Opening
from agents.confine.egress.proxy import Proxy, connect_target, status_of
from agents.confine.egress.upstream import Upstream
from agents.errors import Problem, Refused

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
MAX_HEAD_BYTES = 65_536
MAX_REMEMBERED = 1000
# How long a client's first bytes are awaited, before it is taken to speak a protocol in which the server begins.
SILENCE_SECONDS = {Access.SERVICE: 1.0, Access.TUNNEL: 3.0}
KNOWN_SILENCE_SECONDS = 0.02

_UNRECOGNIZED_NAME_ALERT = bytes([21, 3, 3, 0, 2, 2, 112])

# For a run, a host and a kind of client, whether such clients accept the proxy's certificate. It outlasts a sandbox,
# which may well go idle while the card for a tunnel waits.
_trusting: dict[tuple[str, Host, Hello], bool] = {}


class Gateway(Proxy):
    def __init__(self, keeper: Gatekeeper, port: int, spool_folder: Path) -> None:
        """Clients use it as a proxy on `port`. A listener on any other port stands for a private host there."""
        super().__init__((), keeper.reach)
        self.keeper = keeper
        self._port = port
        self._spool = Spool(spool_folder)
        self._open: dict[socket.socket, tuple[Host, Access]] = {}
        self._silent_clients: set[Host] = set()

    def watch(self) -> None:
        """Until `stop`, cut what is no longer allowed and record the traffic."""
        while not self._stopped.wait(WATCH_SECONDS):
            try:
                self.cut_closed()
                self.keeper.record_traffic()
            except Exception:
                logger.exception("A sandbox's connections could not be checked, so they are cut")
                for connection in list(self._open):
                    hang_up(connection)

    @contextmanager
    def command(self, action: str, hosts: Sequence[Host]) -> Iterator[None]:
        """The hosts that a command names are open during the block, and no connection to them outlasts it."""
        keeper = self.keeper
        try:
            with keeper.command(action, hosts):
                yield
        finally:
            self.cut_closed()
            keeper.record_traffic(at_once=True)

    def cut_closed(self) -> None:
        for connection, (host, access) in list(self._open.items()):
            if not self.keeper.stays_open(host, access):
                hang_up(connection)

    def _attend(self, client: Peer) -> None:
        connection = client.connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.http = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        if (port := connection.getsockname()[1]) != self._port:
            if hosts := loopback_ports(self.keeper.reach.private_hosts).get(port):
                self._route(connection, hosts, local=True)
        elif (head := intake.next_head(client, first=True)) is None:
            return
        elif head.method == b"CONNECT":
            host = connect_target(head)
            with self._reporting(host):
                self._connect(client, host)
        elif self._is_unread((url := intake.url_of(head, "http", ())).endpoint):
            with self._reporting(url.endpoint), self._dialled(connection, url.endpoint, tunnel=False) as upstream:
                target = request_target(url, self.keeper.reach)
                forward(client, head, url.host, target, upstream, traffic=self.keeper.traffic(url.endpoint))
        else:
            self._converse(client, connection, "http", (), head)

    def _connect(self, client: Peer, host: Host) -> None:
        if self._is_unread(host):
            with self._dialled(client.connection, host, tunnel=True) as upstream:
                upstream.sendall(accept_tunnel(client))
                splice(client.connection, upstream, self.keeper.traffic(host))
            return
        self.keeper.screen(host)
        if client.http.trailing_data[0]:
            raise Rejected(HTTPStatus.BAD_REQUEST, "Wait for the answer to CONNECT before sending more.")
        # The card is awaited once the request is known, so that a refusal can say why and no handshake times out.
        accept_tunnel(client)
        self._route(client.connection, (host,), local=False)

    def _route(self, connection: socket.socket, hosts: tuple[Host, ...], *, local: bool) -> None:
        """Read or tunnel a connection, by how it begins. From here on, the proxy's own HTTP would mean nothing."""
        keeper = self.keeper
        host = next(filter(keeper.is_named, hosts), hosts[0])
        raw = Access.SERVICE if local and not any(map(keeper.has_secret, hosts)) else Access.TUNNEL
        with suppress(Problem, OSError, h11.ProtocolError), self._reporting(host):
            if raw is Access.SERVICE and keeper.is_named(host):
                self._tunnel(connection, host, raw)
                return
            seconds = KNOWN_SILENCE_SECONDS if host in self._silent_clients else SILENCE_SECONDS[raw]
            begins = opening.look(connection, STALL_SECONDS if host.port == 443 else seconds)
            if isinstance(begins, Hello) and _may_be_https(begins, raw):
                self._intercept(connection, _named_by(begins, hosts, connection), begins)
            elif begins is Opening.HTTP and raw is Access.TUNNEL:
                self._converse(Peer(connection, h11.Connection(h11.SERVER, MAX_HEAD_BYTES)), connection, "http", hosts)
            elif begins is not Opening.SILENCE or host.port != 443:
                keeper.open(host, raw, partial(_has_left, connection))
                if begins is Opening.SILENCE and raw is Access.SERVICE:
                    self._silent_clients.add(host)
                self._tunnel(connection, host, raw)

    def _intercept(self, connection: socket.socket, host: Host, hello: Hello) -> None:
        kind = (self.keeper.run, host, hello)
        if _trusting.get(kind) is False and self.keeper.offer_tunnel(host, ask=False):
            self._tunnel(connection, host, Access.TUNNEL)
            return
        if len(_trusting) > MAX_REMEMBERED:
            _trusting.clear()
        # TLS takes a socket over. The original stays usable for hanging up.
        context = authority().server_context(host.name)
        with context.wrap_socket(connection.dup(), server_side=True, do_handshake_on_connect=False) as secured:
            try:
                secured.settimeout(STALL_SECONDS)
                secured.do_handshake()
                client = Peer(secured, h11.Connection(h11.SERVER, MAX_HEAD_BYTES))
                client.http.receive_data(first := secured.recv(MAX_HEAD_BYTES))
                objected = False
            except (ssl.SSLError, ConnectionError) as error:
                first, objected = b"", "ALERT" in str(getattr(error, "reason", ""))
            if first[:1].isupper():
                _trusting.setdefault(kind, True)
                self._converse(client, connection, "https", (host,))
                return
        # Node hangs up with no alert, but so does any client that opened a connection to spare.
        if first or objected or (kind not in _trusting and not self._stopped.is_set()):
            _trusting[kind] = False
            self.keeper.offer_tunnel(host, ask=True)
            raise Refused(
                "needs_tunnel",
                f"A program refused the proxy's certificate for {host}, or does not speak HTTP. Let it trust "
                "$SSL_CERT_FILE, or run it again once the operator has approved a tunnel.",
            )

    def _converse(
        self, client: Peer, raw: socket.socket, scheme: str, hosts: tuple[Host, ...], head: h11.Request | None = None
    ) -> None:
        """Serve a client's requests, one after another, for as long as it keeps the connection."""
        with closing(Upstream(self._stopped)) as upstream:
            watched = partial(self._watched, raw, Access.READ)
            exchange = Exchange(client, upstream, partial(_has_left, raw), self._stopped, watched)
            try:
                head = head or intake.next_head(client, first=True)
                while head:
                    url = intake.url_of(head, scheme, hosts)
                    with self._reporting(url.endpoint), intake.whole_request(client, head, url, self._spool) as request:
                        self.keeper.handle(request, exchange)
                    if client.http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                        break
                    client.http.start_next_cycle()
                    head = intake.next_head(client, first=False)
            except Problem as problem:
                if not exchange.has_answered:
                    client.answer(status_of(problem), problem.message)
            if isinstance(client.connection, ssl.SSLSocket):
                # Some clients take a reply for cut short unless TLS is closed in due form. Their answer is not awaited.
                client.connection.setblocking(False)
                client.connection.unwrap()

    def _is_unread(self, host: Host) -> bool:
        return self.keeper.is_named(host) and not self.keeper.has_secret(host)

    def _tunnel(self, connection: socket.socket, host: Host, access: Access) -> None:
        with self._dialled(connection, host, tunnel=True, access=access) as upstream:
            splice(connection, upstream, self.keeper.traffic(host))

    @contextmanager
    def _dialled(
        self, connection: socket.socket, host: Host, *, tunnel: bool, access: Access = Access.TUNNEL
    ) -> Iterator[socket.socket]:
        if self.keeper.is_named(host):
            self.keeper.screen(host)
        elif not self.keeper.stays_open(host, access):
            raise Refused("closed", f"{host} was closed to this sandbox a moment ago. Try again.")
        upstream = connect(host, self.keeper.reach, Deadline(CALL_SECONDS, self._stopped), tunnel=tunnel)
        connection.settimeout(None)
        self.keeper.traffic(host).add(requests=1)
        with self._held(upstream), self._watched(connection, access, host), self._watched(upstream, access, host):
            yield upstream

    @contextmanager
    def _watched(self, connection: socket.socket, access: Access, host: Host) -> Iterator[None]:
        self._open[connection] = (host, access)
        try:
            yield
        finally:
            del self._open[connection]

    @contextmanager
    def _reporting(self, host: Host) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            self.turned_away(host, problem)
            raise


def _may_be_https(hello: Hello, raw: Access) -> bool:
    """A database's client may speak TLS and name no protocol, so a local service is read only if HTTP is named."""
    return b"http/1.1" in hello.protocols or (not hello.protocols and raw is Access.TUNNEL)


def _named_by(hello: Hello, hosts: tuple[Host, ...], connection: socket.socket) -> Host:
    """The host whose name the client gave. A client gives none for an address."""
    if not hello.server_name:
        return next((host for host in hosts if host.is_address), hosts[0])
    with suppress(Problem):
        if (named := Host(parse_host(hello.server_name).name, hosts[0].port)) in hosts:
            return named
    connection.sendall(_UNRECOGNIZED_NAME_ALERT)
    raise Refused("wrong_name", f"A program asked {hosts[0]} for another TLS name. Use that name in the URL.")


def _has_left(connection: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    return bool(poller.poll(0))
