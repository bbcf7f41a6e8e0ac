"""The doctor's check for problems with seats' workspaces and toolchain folders that would make actions fail."""

from collections.abc import Iterator
from pathlib import Path

from agents.confine.sandbox.workspace_warnings import workspace_warnings
from agents.core import policy_versions, seats
from agents.errors import Problem
from agents.models import Seat
from agents.states import Mode
from console.doctor.findings import Finding, Level
from console.doctor.hosts import as_finding
from console.hosts import rule_import
from console.hosts.checks import switched_off


def check() -> Iterator[Finding]:
    listed = list(seats.listed())
    findings = [finding for seat in listed for finding in _hazards(seat)]
    yield from findings or [Finding("workspaces", Level.OK, f"{len(listed)} checked.", shareable=True)]


def _hazards(seat: Seat) -> Iterator[Finding]:
    chosen = [(seat.chosen_workspace, "--workspace")] if seat.chosen_workspace else []
    for folder, option in (*chosen, *((toolchain, "--toolchain") for toolchain in seat.toolchains)):
        if not Path(folder).is_dir():
            fix = f"Put it back, or run `seatwarden seat change {seat.name} {option} DIR`."
            yield Finding("workspaces", Level.WARNING, f"{seat.name}: {folder} is gone.", fix)
    if chosen and seat.host and seat.token_hash:
        yield from (as_finding(seat.host, fault) for fault in switched_off(seat.host, seat.workspace))
        if seat.mode == Mode.CONFINED and _lacks_project_rules(seat):
            hazard = f"{seat.name}: the deny and ask rules in its project's settings do not bind sandboxed commands."
            yield Finding("workspaces", Level.WARNING, hazard, f"Run `seatwarden connect {seat.host} --import-rules`.")
    if chosen and seat.workspace.is_dir():
        for warning in workspace_warnings(seat.workspace):
            # Each ends with its fix.
            hazard, _, fix = warning.rpartition(". ")
            yield Finding("workspaces", Level.WARNING, f"{seat.name}: {hazard}.", fix)


def _lacks_project_rules(seat: Seat) -> bool:
    try:
        return rule_import.lacks_project_rules(seat.host, policy_versions.current().toml, seat.name, seat.workspace)
    except Problem:
        # A file that cannot be read is reported by `switched_off`.
        return False
