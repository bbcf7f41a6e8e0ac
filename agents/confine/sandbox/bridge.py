"""Connects a sandbox to the egress proxy.

The proxy accepts connections on a socket inside the sandbox's network namespace, which is otherwise empty.
"""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from agents.confine.egress.proxy import Proxy
from agents.confine.sandbox.view import PROXY_PORT

JAVA_OPTIONS = "JAVA_TOOL_OPTIONS"
# Maven 3.9 and 4 have HTTP clients that ignore the JVM's proxy unless told.
MAVEN_USES_PROXY = (
    "-Daether.connector.http.useSystemProperties=true",
    "-Daether.transport.apache.useSystemProperties=true",
)


def proxy_variables(port: int, exempt: str = "") -> dict[str, str]:
    """By default not even loopback is exempt: a private host that the operator opened is outside the sandbox too."""
    java = (f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https"))
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), exempt),
        "NODE_USE_ENV_PROXY": "1",
        # Yarn 2 and later, and the JVM, read none of the above.
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), f"http://127.0.0.1:{port}"),
        JAVA_OPTIONS: " ".join([*java, f"-Dhttp.nonProxyHosts={exempt.replace(',', '|')}", *MAVEN_USES_PROXY]),
    }


def with_proxy(environment: Mapping[str, str], port: int = PROXY_PORT, exempt: str = "") -> dict[str, str]:
    """The variables with the proxy's added. A seat's own options for the JVM stay."""
    added = proxy_variables(port, exempt)
    return {**environment, **added, JAVA_OPTIONS: f"{environment.get(JAVA_OPTIONS, '')} {added[JAVA_OPTIONS]}".lstrip()}


@contextmanager
def bridge(proxy: Proxy) -> Iterator[int]:
    """A descriptor through which a starting sandbox hands over its listener. On exit the proxy has stopped."""
    ours, theirs = socket.socketpair()
    server = threading.Thread(target=_serve, args=(proxy, ours), name="bridge", daemon=True)
    with ours, theirs:
        server.start()
        try:
            yield theirs.fileno()
        finally:
            theirs.shutdown(socket.SHUT_RDWR)
            proxy.stop()
            server.join()


@contextmanager
def serving(proxy: Proxy, listener: socket.socket) -> Iterator[int]:
    """Serve on an unbound socket of a lasting sandbox, and give the port. On exit the proxy has stopped."""
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    port = listener.getsockname()[1]
    server = threading.Thread(target=proxy.run, args=(listener,), name="bridge", daemon=True)
    server.start()
    try:
        yield port
    finally:
        proxy.stop()
        server.join()


def _serve(proxy: Proxy, channel: socket.socket) -> None:
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    for descriptor in descriptors:
        with socket.socket(fileno=descriptor) as listener:
            proxy.run(listener)
