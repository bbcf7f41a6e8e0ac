"""Benchmarks the total time of `seatwarden` commands against the start-up of a bare Python."""

import subprocess
import sys
from pathlib import Path

from bench.figures import Figure, side_by_side
from tests.support.consoles import Console

COMMANDS = ("--help", "token", "seat list", "approvals list", "audit search read")


def measure(folder):
    with Console(folder) as console:
        console.seat().act("files.list")

        def running(*command):
            return lambda: subprocess.run(command, env=console.environment, check=True, capture_output=True)

        program = Path(sys.executable).with_name("seatwarden")
        bare, *times = side_by_side(
            running(sys.executable, "-c", ""), *(running(program, *words.split()) for words in COMMANDS), rounds=20
        )
        yield Figure("a bare Python start", bare, "ms")
        for words, time in zip(COMMANDS, times, strict=True):
            yield Figure(f"seatwarden {words} / bare", time / bare, "x", at_most=6)
