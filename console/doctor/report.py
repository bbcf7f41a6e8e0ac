"""Formats the doctor's findings for a bug report. A detail is included only if its check marked it as shareable."""

import platform
import sqlite3
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from console.doctor.findings import Finding
from console.local import data_folder

PACKAGES = ("seatwarden", "django", "celery", "daphne", "cryptography")


def report(findings: Iterable[Finding]) -> dict[str, object]:
    versions = {"system": platform.platform(), "python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
    return {
        "versions": {name: version(name) for name in PACKAGES} | versions,
        "checks": [{"name": each.name, "level": each.level, "detail": _shared(each)} for each in findings],
    }


def _shared(finding: Finding) -> str:
    if not finding.shareable:
        return "(left out)"
    return finding.detail.replace(str(data_folder.folder()), "$SEATWARDEN_HOME").replace(f"{Path.home()}/", "~/")
