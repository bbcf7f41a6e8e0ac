"""Rules in force that do not do what they say."""

from collections.abc import Iterator

from agents.core import policy_versions
from agents.gate import policy_edits
from console.doctor.findings import Finding, Level

FIX = "Correct it on the Policy page, or with `seatwarden policy show` and `seatwarden policy set`."


def check() -> Iterator[Finding]:
    findings = [Finding("policy", Level.WARNING, flaw, FIX) for flaw in policy_edits.flaws(policy_versions.current())]
    yield from findings or [Finding("policy", Level.OK, "No rule has a known flaw.", shareable=True)]
