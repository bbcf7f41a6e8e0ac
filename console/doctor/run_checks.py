"""Runs all of the doctor's checks, whether or not the console is running.

No check repairs anything, and an error in one does not stop the others.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from console import boot
from console.doctor.findings import Finding, Level

# Modules of this package, each with a `check`. The later ones need a database that is in order.
MACHINE_CHECKS = ("folder", "programs", "extras", "computer", "hosts")
CHECKS = ("audit", "keys", "workspaces", "policy", "workers", "runners")


def run_checks() -> Iterator[Finding]:
    boot.setup()
    yield from _run(*MACHINE_CHECKS)
    database = list(_run("database"))
    yield from database
    if database and all(finding.level is Level.OK for finding in database):
        yield from _run(*CHECKS)


def _run(*names: str) -> Iterator[Finding]:
    from vault import store

    for name in names:
        try:
            for finding in import_module(f"console.doctor.{name}").check():
                yield replace(finding, detail=store.redactor().text(finding.detail))
        except Exception as error:
            detail = store.redactor().text(f"The check broke off: {type(error).__name__}: {error}")
            yield Finding(
                name, Level.FAULT, detail, "Mend what it names, or report it with `seatwarden doctor --report`."
            )
