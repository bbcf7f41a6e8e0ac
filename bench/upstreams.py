"""Starts one of the MCP servers in `bench.upstream`, and makes it a console's connector."""

import socket
import subprocess
import sys
from contextlib import contextmanager

POLICY = '[[rule]]\nname = "upstream"\ndecision = "allow"\ntool = "mcp.up.*"\neven_if_tainted = true\n'


@contextmanager
def upstream(kind):
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "bench.upstream", kind, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                yield listener.getsockname()[1]
            finally:
                server.kill()


def connect(console, port):
    """Every seat may then call its tools, as `up__NAME`."""
    console.call("POST", "/connectors", {"name": "up", "url": f"http://127.0.0.1:{port}/mcp"})
    console.call("POST", "/connectors/up/trust", {})
    console.set_policy(POLICY)
