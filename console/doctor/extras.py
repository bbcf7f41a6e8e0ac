"""The doctor's check of which optional extras are installed. Without one, only its feature is unavailable."""

from collections.abc import Iterator

from agents import extras
from console.doctor.findings import Finding, Level


def check() -> Iterator[Finding]:
    if absent := [extra for extra in extras.ALL if not extra.installed]:
        detail = f"Not installed: {', '.join(f'{extra.name} ({extra.purpose})' for extra in absent)}."
        fix = f"Add those that you need. {extras.how_to_add(*absent)}"
        yield Finding("extras", Level.WARNING, detail, fix, shareable=True)
    else:
        yield Finding("extras", Level.OK, "All are installed.", shareable=True)
