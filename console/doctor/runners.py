"""The doctor's check that each runner is usable. It only opens a connection, and sends no order."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from agents.core.runners import Runner
from agents.remote import link, manage
from console.doctor.findings import Finding, Level


def check() -> Iterator[Finding]:
    paired = list(manage.listed().filter(revoked=None))
    with ThreadPoolExecutor() as greeters:
        yield from greeters.map(_paired, paired)
    for runner in manage.listed().exclude(revoked=None):
        if seats := ", ".join(seat.name for seat in manage.pinned(runner)):
            fix = 'Pair it again, or bring each back with `seatwarden seat change SEAT --runner ""`.'
            yield Finding("runners", Level.WARNING, f"{runner.name} is revoked, and has the seats {seats}.", fix)


def _paired(runner: Runner) -> Finding:
    def found(level: Level, state: str, fix: str = "") -> Finding:
        return Finding("runners", level, f"{runner.name} {state}", fix)

    afresh = f"`seatwarden runner revoke {runner.name}`, start it with --pair, and pair it again."
    if not runner.key_file.exists():
        return found(Level.FAULT, "has lost its key on this console.", f"Run {afresh}")
    if runner.broken:
        return found(Level.FAULT, f"has receipts in doubt. {runner.broken}", f"Look at that machine. Then run {afresh}")
    try:
        link.to(runner.address, runner.certificate).close()
    except link.RunnerError as cause:
        fix = f"Start `seatwarden runner serve` there, or run `seatwarden runner move {runner.name} ADDRESS`."
        return found(Level.WARNING, f"{cause}.", fix)
    return found(Level.OK, f"answers at {runner.address}.")
