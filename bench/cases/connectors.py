"""Benchmarks how long real MCP servers take to start and list their tools, in the sandbox and outside it."""

from bench.figures import Figure, side_by_side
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

        def restart(name):
            # Any change of its hosts ends the command and starts it again.
            return lambda: console.call("PATCH", f"/connectors/{name}", {"hosts": []})

        for title, command in servers.items():
            for name in ("bare", "confined"):
                added = console.call(
                    "POST", "/connectors", {"name": name, "command": command, "confined": name != "bare"}
                )
                assert added["tools"] or command == ["true"], added["health"]
            bare, confined = side_by_side(restart("bare"), restart("confined"), rounds=ROUNDS)
            if command == ["true"]:
                yield Figure("what the sandbox adds to a start", confined - bare, "ms")
            else:
                yield Figure(f"restarting {title}, confined", confined, "ms")
                yield Figure(f"restarting {title} / unconfined", confined / bare, "x", at_most=1.2)
            for name in ("bare", "confined"):
                console.call("DELETE", f"/connectors/{name}")
