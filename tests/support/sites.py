"""Web servers on loopback that answer as a test tells them to, and remember what they were sent."""

import functools
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Bytes written as they are, after which the connection is closed. With none, the reply is lost."""

    chunks: Iterable[bytes] = ()


@dataclass(frozen=True)
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes


@functools.cache
def _authority():
    return trustme.CA(), tempfile.TemporaryDirectory()


@functools.cache
def authority_file():
    """The value of SSL_CERT_FILE under which the TLS sites are trusted."""
    authority, folder = _authority()
    path = Path(folder.name) / "authority.pem"
    authority.cert_pem.write_to_path(path)
    return str(path)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        seen = Seen(self.command, self.path, self.headers, self.read_body())
        self.server.requests.append(seen)
        routes = self.server.routes
        route = routes.get(self.path.partition("?")[0], routes.get("*", Reply(b"no such page", 404)))
        reply = route(seen) if callable(route) else route
        if isinstance(reply, Raw):
            self.close_connection = True
            for chunk in reply.chunks:
                self.wfile.write(chunk)
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": "text/plain", "Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = answer

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, routes, tls, certified_as):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes = routes
        self.requests = []
        self.sockets = []
        self.port = self.server_address[1]
        self.host = f"localhost:{self.port}" if tls else f"127.0.0.1:{self.port}"
        self.url = f"https://{self.host}" if tls else f"http://{self.host}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if tls:
            _authority()[0].issue_cert(*certified_as).configure_cert(self.tls)

    @property
    def connections(self):
        return len(self.sockets)

    def server_bind(self):
        # The parent would look up the address's name in DNS.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.sockets.append(connection)
        return connection, address

    def finish_request(self, request, client_address):
        # Clients hang up on purpose: at a limit, or on a certificate that they do not trust.
        with suppress(OSError):
            super().finish_request(request, client_address)

    def hang_up(self):
        for connection in self.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def site(routes=None, tls=False, certified_as=("localhost", "127.0.0.1")):
    """Routes map a path, or "*" for any other, to a `Reply`, a `Raw`, or a function from `Seen` to either."""
    with Site(routes or {}, tls, certified_as) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.hang_up()
