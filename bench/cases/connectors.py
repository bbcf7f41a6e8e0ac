"""Benchmarks how long real MCP servers take to start and list their tools, in the sandbox and outside it."""

from bench.figures import Figure, percentile, timed
from tests.outside.programs import node_program, python_with
from tests.support.consoles import Console

ROUNDS = 11


def measure(folder):
    servers = {
        "everything, on Node": [node_program("mcp-server-everything")],
        "time, on Python": [python_with("mcp-servers"), "-m", "mcp_server_time"],
        "a program that ends at once": ["true"],
    }
    with Console(folder) as console:
        for title, command in servers.items():
            _, *rounds = ([start(console, command, confined) for confined in (False, True)] for _ in range(ROUNDS + 1))
            bare, confined = map(percentile, zip(*rounds, strict=True))
            if command == ["true"]:
                yield Figure("what the sandbox adds to a start", confined - bare, "ms")
            else:
                yield Figure(f"starting {title}, confined", confined, "ms")
                yield Figure(f"starting {title} / unconfined", confined / bare, "x", at_most=1.2)


def start(console, command, confined):
    """Stopping is not timed, since it waits for the server's own timers to run out."""

    def add():
        added = console.call("POST", "/connectors", {"name": "server", "command": command, "confined": confined})
        assert added["tools"] or command == ["true"], added["health"]

    taken = timed(add)
    console.call("DELETE", "/connectors/server")
    return taken
