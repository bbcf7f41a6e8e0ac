"""Benchmarks the total time of `seatwarden` commands against the start-up of a bare Python."""

import subprocess
import sys
from pathlib import Path

from bench.figures import Figure, side_by_side
from tests.support import keyrings
from tests.support.consoles import Console

COMMANDS = ("--help", "token", "seat list", "approvals list", "audit search read")


def measure(folder):
    yield from commands(Console(folder), COMMANDS, "")
    (desktop := folder / "desktop").mkdir()
    with keyrings.session_bus(desktop) as bus, keyrings.daemon(bus, desktop):
        backend = "keyring.backends.SecretService.Keyring"
        console = Console(desktop, DBUS_SESSION_BUS_ADDRESS=bus, PYTHON_KEYRING_BACKEND=backend)
        yield from commands(console, COMMANDS[1:], ", Secret Service")


def commands(console, lines, remark):
    with console:
        console.seat().act("files.list")

        def running(*command):
            return lambda: subprocess.run(command, env=console.environment, check=True, capture_output=True)

        program = Path(sys.executable).with_name("seatwarden")
        bare, *times = side_by_side(
            running(sys.executable, "-c", ""), *(running(program, *words.split()) for words in lines), rounds=20
        )
        yield Figure("a bare Python start", bare, "ms")
        for words, time in zip(lines, times, strict=True):
            yield Figure(f"seatwarden {words}{remark} / bare", time / bare, "x", at_most=6)
