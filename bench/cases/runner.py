"""Benchmarks the overhead that a runner adds to an action. It runs on loopback, so network time is negligible."""

import secrets

from bench.figures import Figure, side_by_side
from bench.load import acting
from tests.support.consoles import Console
from tests.support.runners import EVERYTHING, Runner

FILES = {"a.txt": "one line of text\n" * 100}
ACTIONS = {"files.read": {"path": "a.txt"}, "shell.run": {"command": "true"}}


def measure(folder):
    with Console(folder) as console, Runner(folder / "far", *EVERYTHING) as runner:
        seats = console.seat(files=FILES), runner.pair(console).seat(FILES)
        for tool, args in ACTIONS.items():
            here, there = side_by_side(*(acting(seat, tool, args) for seat in seats))
            yield Figure(f"{tool} on a runner, p50", there, "ms")
            yield Figure(f"{tool} on a runner / here", there / here, "x")
        console.call("PUT", "/secrets/ONE", {"value": secrets.token_hex(16)})
        (asking,) = side_by_side(acting(seats[1], "files.read", ACTIONS["files.read"]))
        yield Figure("files.read on a runner with a secret in the vault, p50", asking, "ms")
