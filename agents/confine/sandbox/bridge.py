"""Connects a sandbox to the egress proxy.

The proxy accepts connections on a socket inside the sandbox's network namespace, which is otherwise empty.
"""

import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from ipaddress import IPv4Network

from agents.confine.egress.proxy import Proxy
from agents.confine.sandbox.view import PROXY_PORT

JAVA_OPTIONS = "JAVA_TOOL_OPTIONS"
# Maven 3.9 and 4 have HTTP clients that ignore the JVM's proxy unless told.
MAVEN_USES_PROXY = (
    "-Daether.connector.http.useSystemProperties=true",
    "-Daether.transport.apache.useSystemProperties=true",
)


def with_proxy(environment: Mapping[str, str], exempt: str = "") -> dict[str, str]:
    """The variables with the proxy's added. A seat's own options for the JVM stay.

    By default not even loopback is exempt: a private host that the operator opened is outside the sandbox too.
    """
    address = f"http://127.0.0.1:{PROXY_PORT}"
    java = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}" for scheme in ("http", "https")]
    java += [f"-Dhttp.nonProxyHosts={exempt.replace(',', '|')}", *MAVEN_USES_PROXY]
    return {
        **environment,
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), address),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), exempt),
        "NODE_USE_ENV_PROXY": "1",
        # Yarn 2 and later, and the JVM, read none of the above.
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address),
        JAVA_OPTIONS: " ".join([environment.get(JAVA_OPTIONS, ""), *java]).lstrip(),
    }


@contextmanager
def bridge(proxy: Proxy, ports: Collection[int] = (), network: IPv4Network | None = None) -> Iterator[int]:
    """A descriptor through which a starting sandbox hands over its listeners. On exit the proxy has stopped.

    It listens on the proxy's own port, and on `ports`. Every address in `network` leads to those listeners.
    """
    wanted = {PROXY_PORT, *ports}
    ours, theirs = socket.socketpair()
    server = threading.Thread(target=_serve, args=(proxy, ours, len(wanted)), name="bridge", daemon=True)
    with ours, theirs:
        added = f"\n{network[1]} {network.netmask}" if network else ""
        ours.sendall((" ".join(map(str, wanted)) + added).encode())
        server.start()
        try:
            yield theirs.fileno()
        finally:
            theirs.shutdown(socket.SHUT_RDWR)
            proxy.stop()
            server.join()


def _serve(proxy: Proxy, channel: socket.socket, count: int) -> None:
    listeners = (socket.socket(fileno=descriptor) for descriptor in socket.recv_fds(channel, 1, count)[1])
    servers = [threading.Thread(target=proxy.run, args=(each,), name="bridge", daemon=True) for each in listeners]
    for server in servers:
        server.start()
    for server in servers:
        server.join()
