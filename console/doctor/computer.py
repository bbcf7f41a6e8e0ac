"""The doctor's check that the browser and the desktop are installed.

Both are optional: without one, only its tools are missing.
"""

from collections.abc import Iterator

from agents.tools.browser import availability as browser
from agents.tools.screen import availability as desktop
from console.doctor.findings import Finding, Level


def check() -> Iterator[Finding]:
    for name, tools, missing in (
        ("browser", "browser.*", browser.missing()),
        ("desktop", "screen.*", desktop.missing()),
    ):
        if missing:
            fix = " ".join([*missing, "Then restart the console."])
            yield Finding(name, Level.WARNING, f"Not installed, so no seat has {tools}.", fix, shareable=True)
        else:
            yield Finding(name, Level.OK, "All that it needs is installed.", shareable=True)
