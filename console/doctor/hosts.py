"""The doctor's check that the tool calls of this machine's connected hosts reach the gate."""

from collections.abc import Iterator

from agents.states import Mode
from console.doctor.findings import Finding, Level
from console.hosts import checks


def check() -> Iterator[Finding]:
    for host, mode in checks.connected().items():
        faults = [as_finding(host, fault) for fault in checks.faults(host, mode)]
        if mode is Mode.OBSERVE:
            yield Finding(host, Level.WARNING, mode.caveat, f"`seatwarden connect {host}` gates it.", shareable=True)
        elif not faults:
            detail = f"Connected, {mode}, unless it is started with {checks.SKIPPED_BY[host]}."
            yield Finding(host, Level.OK, detail, shareable=True)
        yield from faults


def as_finding(host: str, fault: str) -> Finding:
    cause, _, fix = fault.rpartition(". ")
    return Finding(host, Level.FAULT, f"{cause}.", fix)
