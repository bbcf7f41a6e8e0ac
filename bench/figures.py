"""The `Figure` type that benchmarks report, and the timing helpers that they share."""

import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self):
        decimals = 0 if isinstance(self.value, int) or self.value >= 100 else 2
        line = f"{self.name:<66}{self.value:>12,.{decimals}f} {self.unit:<9}"
        if self.at_most is not None:
            line += f"target at most {self.at_most:,}: {'met' if self.value <= self.at_most else 'MISSED'}"
        if self.at_least is not None:
            line += f"target at least {self.at_least:,}: {'met' if self.value >= self.at_least else 'MISSED'}"
        return line.rstrip()


def percentile(values, share=0.5):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def timed(function):
    """Milliseconds that one call takes."""
    began = time.perf_counter()
    function()
    return 1000 * (time.perf_counter() - began)


def side_by_side(*functions, rounds=50, share=0.5):
    """Each function's typical time in milliseconds. They take turns, so that a busy moment weighs on all alike."""
    for function in functions:
        function()
    times = [[timed(function) for function in functions] for _ in range(rounds)]
    return [percentile(column, share) for column in zip(*times, strict=True)]


def process_status(process, field):
    """A number from the kernel's account of a process, such as VmRSS (kB) or Threads."""
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(f"{field}:"))


def process_tree(pid):
    """The process and all that descend from it."""
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except (FileNotFoundError, ProcessLookupError):
        return process_tree(pid) if Path(f"/proc/{pid}").exists() else []
    return [pid, *(each for child in " ".join(lists).split() for each in process_tree(int(child)))]


def processor_time(function, root=None, descendants=True):
    """Milliseconds of processor time that a process and its descendants use during one call, to the nearest 10.

    It is this process, unless `root` gives another's id. Without `descendants`, only its own threads count.
    """

    def used():
        ticks, top = 0, root or os.getpid()
        for pid in process_tree(top) if descendants else [top]:
            with suppress(FileNotFoundError, ProcessLookupError):
                # In user and kernel mode, and the same for the children that it has waited for.
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
                ticks += sum(map(int, fields if descendants else fields[:2]))
        return 1000 * ticks / os.sysconf("SC_CLK_TCK")

    before = used()
    function()
    return used() - before


def tree_memory(pid):
    """MiB of memory that a process and its descendants hold, with shared pages divided among their users (PSS)."""
    lines = (line for each in process_tree(pid) for line in Path(f"/proc/{each}/smaps_rollup").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
