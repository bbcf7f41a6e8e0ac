"""Benchmarks `files.search` through the gate against ripgrep, on 10,000 source files from installed libraries."""

import itertools
import subprocess
import sysconfig
from pathlib import Path

from bench.figures import Figure, side_by_side
from bench.load import acting
from tests.support.consoles import Console

FILES = 10_000
PATTERNS = ("no_file_holds_this", "def get_absolute_url", r"class \w+Timeout\(", "(?i)deprecated since 1")


def measure(folder):
    sources = itertools.cycle(sorted(Path(sysconfig.get_path("purelib")).rglob("*.py")))
    files = {f"package{number // 40}/module{number}.py": next(sources).read_bytes() for number in range(FILES)}
    with Console(folder) as console:
        seat = console.seat(files=files)
        for pattern in PATTERNS:
            command = ["rg", "--line-number", pattern, "."]
            bare, gated = side_by_side(
                lambda command=command: subprocess.run(command, cwd=seat.workspace, stdout=subprocess.PIPE),
                acting(seat, "files.search", {"pattern": pattern}),
                rounds=9,
            )
            yield Figure(f"{pattern}: {gated:.0f} ms / ripgrep", gated / bare, "x", at_most=3)
