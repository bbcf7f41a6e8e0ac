"""The `Figure` type that benchmarks report, and the timing helpers that they share."""

import math
import time
from dataclasses import dataclass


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
