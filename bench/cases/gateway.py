"""Benchmarks one MCP echo call three ways: directly, through ContextForge and through Seatwarden.

The gateways run one at a time, with the same client and upstream. Each first start migrates and takes the
configuration, so the second is the one that is timed.
"""

import time
from contextlib import closing
from typing import NamedTuple

from bench.contextforge import ContextForge
from bench.echo_client import EchoClient
from bench.figures import Figure, percentile, processor_time, timed, tree_memory
from bench.load import throughput
from bench.upstreams import connect, upstream
from tests.support.consoles import Console

SECONDS = 5
CLIENTS = 16
WARM_UP_CALLS = 20
# The intent and the outcome.
EVENTS_PER_CALL = 2


class Result(NamedTuple):
    p50: float
    p99: float
    rate: float
    processor: float
    pss: float
    start: float
    calls: int


def measure(folder):
    with upstream("echo") as port:
        yield Figure("directly: 1 client, p50", percentile(latencies(EchoClient(port, "echo"))), "ms")
        yield Figure("directly: 16 clients", throughput(lambda: EchoClient(port, "echo")), "calls/s")
        theirs = of_contextforge(folder, port)
        yield from figures("ContextForge", theirs)
        ours = of_seatwarden(folder, port)
        yield from figures("Seatwarden", ours)
    yield Figure("Seatwarden's advantage: latency, p50", theirs.p50 / ours.p50, "x", at_least=4)
    yield Figure("Seatwarden's advantage: throughput", ours.rate / theirs.rate, "x", at_least=6)
    yield Figure("Seatwarden's advantage: processor time a call", theirs.processor / ours.processor, "x")
    yield Figure("Seatwarden's advantage: memory (PSS)", theirs.pss / ours.pss, "x", at_least=3)
    yield Figure("Seatwarden's advantage: start", theirs.start / ours.start, "x", at_least=2)


def of_contextforge(folder, port):
    with ContextForge(folder) as gateway:
        token = gateway.connect(port)
        return under_load(gateway, "up-echo", token, restart(gateway))


def of_seatwarden(folder, port):
    with Console(folder) as console:
        connect(console, port)
        token, start = console.seat().token, restart(console)
        before = console.items("/audit")[0]["seq"]
        result = under_load(console, "up__echo", token, start)
        events = console.items("/audit")[0]["seq"] - before
        assert events >= EVENTS_PER_CALL * result.calls, f"the audit gained {events} events for {result.calls} calls"
        console.cli("audit", "verify")
        return result


def restart(gateway):
    """Seconds from its start until it is ready."""
    gateway.stop()
    return timed(gateway.launch) / 1000


def under_load(gateway, tool, token, start):
    pid, rates, clients = gateway.process.pid, [], []
    times = latencies(single := EchoClient(gateway.port, tool, token))
    for _ in range(CLIENTS):
        # Its first call makes the gateway's own session with the upstream, which is not part of the figures.
        clients.append(EchoClient(gateway.port, tool, token))
        clients[-1]()
    ready = (client.reconnect() for client in clients)
    used = processor_time(lambda: rates.append(throughput(lambda: next(ready), CLIENTS, SECONDS)), pid)
    together = sum(client.calls for client in clients)
    return Result(
        p50=percentile(times),
        p99=percentile(times, 0.99),
        rate=rates[0],
        processor=used / (together - CLIENTS),
        pss=tree_memory(pid),
        start=start,
        calls=single.calls + together,
    )


def latencies(client):
    with closing(client):
        for _ in range(WARM_UP_CALLS):
            client()
        times, end = [], time.monotonic() + SECONDS
        while time.monotonic() < end:
            times.append(timed(client))
        return times


def figures(name, result):
    yield Figure(f"{name}: 1 client, p50", result.p50, "ms")
    yield Figure(f"{name}: 1 client, p99", result.p99, "ms")
    yield Figure(f"{name}: 16 clients", result.rate, "calls/s")
    yield Figure(f"{name}: 16 clients, processor time a call", result.processor, "ms")
    yield Figure(f"{name}: memory after the load (PSS)", result.pss, "MiB")
    yield Figure(f"{name}: start", result.start, "s")
