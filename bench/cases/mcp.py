"""Benchmarks an MCP server on the official SDK, called directly and as a connector through `/mcp`."""

import time

from bench.figures import Figure, percentile, side_by_side, timed
from bench.load import Caller, throughput
from bench.upstreams import connect, upstream
from tests.support.consoles import Console

HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


def asking(port, token, method, params, expected):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return Caller(port, "POST", "/mcp", body, token, expected, HEADERS)


def after_pauses(call):
    """As an agent calls. The last result reaches the disk during the pause, and not at the start of the next call."""
    times = []
    for _ in range(7):
        time.sleep(1.2)
        times.append(timed(call))
    return percentile(times)


def measure(folder):
    with Console(folder) as console, upstream("texts") as port:
        connect(console, port)
        ways = ((port, "", ""), (console.port, console.seat().token, "up__"))

        def calls(size):
            params = {"arguments": {"size": size}}
            return [
                lambda way=way: asking(*way[:2], "tools/call", params | {"name": f"{way[2]}text"}, b"line of text")
                for way in ways
            ]

        for name, size, rounds, target in (
            ("30 B", 30, 1000, None),
            ("300 kB", 300_000, 50, None),
            ("3 MB", 3_000_000, 30, 2),
        ):
            direct, gated = side_by_side(*(make() for make in calls(size)), rounds=rounds)
            yield Figure(f"a result of {name}, p50", gated, "ms")
            yield Figure(f"a result of {name} / directly", gated / direct, "x", at_most=target)
        direct, gated = (after_pauses(make()) for make in calls(3_000_000))
        yield Figure("a result of 3 MB after a pause, p50", gated, "ms")
        yield Figure("a result of 3 MB after a pause / directly", gated / direct, "x", at_most=2)
        yield Figure("a result of 30 B, 16 clients", throughput(calls(30)[1]), "calls/s")

        direct, gated = side_by_side(*(asking(*way[:2], "tools/list", {}, b"tool_499") for way in ways))
        yield Figure("listing 500 tools, p50", gated, "ms")
        yield Figure("listing 500 tools / directly", gated / direct, "x", at_most=2)
