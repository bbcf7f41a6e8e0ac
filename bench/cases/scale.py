"""Benchmarks four workers against one on slow actions, and the rate of events and actions that the audit takes."""

import subprocess
import sys
import time

from agents.queue.lanes import THREADS_PER_LANE
from bench.figures import Figure, side_by_side, timed
from bench.load import acting, throughput
from tests.support.consoles import Console
from tests.support.services import Postgres, Redis
from tests.support.sites import Reply, site

SLOW_SECONDS = 2
ROUNDS = 5
WRITING_SECONDS = 3
WRITER = f"""
import sys, time
from concurrent.futures import ThreadPoolExecutor
from console import boot
boot.setup()
from tests.audit.history import note

def write(end):
    count = 0
    while time.monotonic() < end:
        note("read src/app.py " * 20)
        count += 1
    return count

threads = int(sys.argv[1])
print(flush=True)
sys.stdin.read()
print(sum(ThreadPoolExecutor(threads).map(write, [time.monotonic() + {WRITING_SECONDS}] * threads)), flush=True)
"""


def measure(folder):
    # Beside the data folder, so that its syncs are as real.
    with Redis() as redis, Postgres(folder.parent, synced=True) as postgres:
        for name, url in (("SQLite", ""), ("PostgreSQL", postgres.url(postgres.create()))):
            (folder / name).mkdir()
            with Console(folder / name, SEATWARDEN_REDIS_URL=redis.url, SEATWARDEN_DATABASE_URL=url) as console:
                yield from workers(console, name)
            for processes, threads in ((1, 1), (1, 16), (4, 16)):
                rate = events_a_second(console, processes, threads)
                yield Figure(f"{name}: the chain, processes x threads = {processes} x {threads}", rate, "events/s")


def workers(console, name):
    def slowly(seen):
        time.sleep(SLOW_SECONDS)
        return Reply(b"done")

    with site({"/": slowly}) as server:
        console.set_policy('[[rule]]\nname = "fetch"\ndecision = "allow"\ntool = "web.fetch"\n')
        seat = console.seat(files={"a.txt": "line of text\n" * 100}, private_hosts=[server.host])

        def read():
            return acting(seat, "files.read", {"path": "a.txt"})

        rates = []
        for count, label in ((1, "one worker"), (4, "four workers")):
            while len(console.workers) < count:
                console.add_worker()
            rates.append(slow_rate(seat, server.url, count))
            yield Figure(f"{name}: fetches of {SLOW_SECONDS} s, {label}", rates[-1], "actions/s")
            yield Figure(f"{name}: files.read, 16 clients, {label}", throughput(read), "actions/s")
        yield Figure(f"{name}: slow actions, four workers / one", rates[1] / rates[0], "x", at_least=3.5)
        yield Figure(f"{name}: files.read through a worker, p50", side_by_side(read(), rounds=200)[0], "ms")


def slow_rate(seat, url, count):
    """Actions a second, from the first request to the last reply, with the queue full until the last round."""

    def run(rounds):
        callers = [acting(seat, "web.fetch", {"url": url}) for _ in range(rounds * count * THREADS_PER_LANE)]
        for step in ("send", "receive", "close"):
            for caller in callers:
                getattr(caller, step)()

    # A worker imports its HTTP client on first use.
    run(1)
    return ROUNDS * count * THREADS_PER_LANE * 1000 / timed(lambda: run(ROUNDS))


def events_a_second(console, processes, threads):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": console.environment}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(threads)], **pipes) for _ in range(processes)]
    for writer in writers:
        writer.stdout.readline()
    began = time.perf_counter()
    for writer in writers:
        writer.stdin.close()
    rate = sum(int(writer.stdout.readline()) for writer in writers) / (time.perf_counter() - began)
    for writer in writers:
        writer.wait()
    return rate
