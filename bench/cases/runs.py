"""Benchmarks built-in runs: overhead per turn early and late in a run, waiting runs, and many parallel children."""

import time
from itertools import pairwise
from pathlib import Path

from bench.figures import Figure, percentile, process_status, timed
from console.workers.lanes import IDLE_SECONDS
from tests.support.consoles import Console, until
from tests.support.crews import Crews
from tests.support.models import ModelServer, Say, call, in_order

TURNS = 210
WAITING = 100
CHILDREN = 32
SLOW_SECONDS = 2


def measure(folder):
    with Console(folder) as console, ModelServer() as model:
        seat = console.seat(files={"a.txt": "line of text\n" * 40})
        crews = Crews(console, model)
        # Only the providers' libraries use this JSON parser.
        loaded = "/jiter/" in Path(f"/proc/{console.process.pid}/maps").read_text()
        yield Figure("model libraries loaded before the first run", int(loaded), "", at_most=0)
        for kind in ("openai", "anthropic"):
            crews.provide(kind)
            yield from per_turn(crews, seat, kind)
            memory = process_status(console.process, "VmRSS") / 1024
            yield Figure(f"memory once the {kind} library is loaded too (RSS)", memory, "MiB")
        yield from side_by_side(crews, seat)
        yield from waiting(crews, console)


def per_turn(crews, seat, kind):
    """From the model's reply to its next request, with a files.read through the gate in between."""
    arrivals = []

    def script(asked):
        arrivals.append(time.perf_counter())
        return call("files_read", path="a.txt") if len(arrivals) <= TURNS else Say("Done.")

    run = crews.start(seat, script)
    until(lambda: len(arrivals) > TURNS)
    assert crews.end_of(run)["status"] == "succeeded"
    assert crews.server.requests[-1].turn == TURNS
    crews.server.requests.clear()
    gaps = [1000 * (later - earlier) for earlier, later in pairwise(arrivals)]
    early, late = percentile(gaps[1:21]), percentile(gaps[-20:])
    yield Figure(f"a turn with one read, {kind} format, turns 2 to 21, p50", early, "ms", at_most=25)
    yield Figure(f"a turn with one read, {kind} format, turns 191 to 210, p50", late, "ms", at_most=50)
    yield Figure(f"late / early, {kind} format", late / early, "x", at_most=2)


def side_by_side(crews, seat):
    def crew_of(count):
        lead = in_order(call("agents_delegate", children=[{"task": "child"}] * count), Say("Done."))

        def script(asked):
            if asked.task != "child":
                return lead(asked)
            time.sleep(SLOW_SECONDS)
            return in_order(call("files_read", path="a.txt"), Say("Done."))(asked)

        def work():
            # Reading the run over and over would take the console's time.
            crews.server.requests.clear()
            run = crews.start(seat, script)
            until(lambda: len(crews.server.requests) == 2 * count + 2)
            assert crews.end_of(run)["status"] == "succeeded"

        return timed(work)

    one, many = crew_of(1), crew_of(CHILDREN)
    yield Figure(f"{CHILDREN} children / one, two turns of {SLOW_SECONDS} s each", many / one, "x", at_most=1.5)


def waiting(crews, console):
    def threads_at_rest():
        time.sleep(IDLE_SECONDS + 1)
        return process_status(console.process, "Threads")

    before, seat = threads_at_rest(), console.seat()
    for _ in range(WAITING):
        crews.start(seat, in_order(call("files_create", path="new.txt", text="x")))
    crews.cards(WAITING)
    yield Figure(
        f"threads that {WAITING} runs waiting for approval add", threads_at_rest() - before, "threads", at_most=0
    )
