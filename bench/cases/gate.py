"""Benchmarks an allowed read through the whole gate, with the audit synced, against an empty view.

It also measures the latency of approvals and the cost of waiting agents.
"""

import subprocess
import sys
from contextlib import contextmanager

from bench.figures import Figure, percentile, process_status, side_by_side, timed
from bench.load import Caller, acting, throughput
from tests.support.consoles import Console, until

WAITING = 500


@contextmanager
def empty_view():
    with subprocess.Popen([sys.executable, "-m", "bench.empty_view"], stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        try:
            yield lambda: Caller(port, "GET", "/empty")
        finally:
            server.kill()


def measure(folder):
    with Console(folder) as console, empty_view() as empty:
        seat = console.seat(files={"a.txt": "line of text\n" * 100, "large.txt": "line of text\n" * 7_000})
        yield Figure("memory at rest (RSS)", process_status(console.process, "VmRSS") / 1024, "MiB", at_most=150)

        def read(path="a.txt"):
            return acting(seat, "files.read", {"path": path})

        bare, gated, large = side_by_side(empty(), read(), read("large.txt"), rounds=1000)
        yield Figure("empty view, p50", bare, "ms")
        yield Figure("files.read of 1 kB, p50", gated, "ms")
        yield Figure("files.read of 90 kB, p50", large, "ms")
        yield Figure("files.read of 1 kB / empty view, p50", gated / bare, "x", at_most=3)

        bare_rate, gated_rate = throughput(empty), throughput(read)
        yield Figure("empty view, 16 clients", bare_rate, "calls/s")
        yield Figure("files.read, 16 clients", gated_rate, "calls/s")
        yield Figure("empty view / files.read, throughput", bare_rate / gated_rate, "x", at_most=3)

        yield from approvals(console, seat)
        yield from beside_waiters(console, empty, read)


def approvals(console, seat):
    to_socket, to_agent = [], []
    for number in range(30):
        agent = acting(seat, "files.create", {"path": f"{number}.txt", "text": "x"})
        with console.live() as live:
            to_socket.append(timed(lambda: (agent.send(), any("approvals" in each for each in live))))  # noqa: B023
        (card,) = console.items("/approvals")
        to_agent.append(timed(lambda: (console.approve(card, digest=card["digest"]), agent.receive())))  # noqa: B023
    yield Figure("request to notice on the socket, p95", percentile(to_socket, 0.95), "ms", at_most=50)
    yield Figure("approval to the agent's reply, file written, p95", percentile(to_agent, 0.95), "ms", at_most=50)


def beside_waiters(console, empty, read):
    bare, alone = side_by_side(empty(), read(), rounds=500)
    threads = process_status(console.process, "Threads")
    waiting = [
        acting(seat, "files.create", {"path": f"{number}.txt", "text": "x"})
        for seat in [console.seat() for _ in range(WAITING // 100)]
        for number in range(100)
    ]
    for agent in waiting:
        agent.send()
    until(lambda: console.call("GET", "/status")["pending"] == WAITING)
    bare_later, crowded = side_by_side(empty(), read(), rounds=500)
    yield Figure(f"files.read beside {WAITING} waiting agents / alone", crowded / bare_later / (alone / bare), "x")
    yield Figure("threads that they add", process_status(console.process, "Threads") - threads, "threads")
