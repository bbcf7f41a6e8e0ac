"""Checks whether Chromium and Playwright are installed, without importing Playwright."""

import functools
import shutil

from agents import extras

PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def program() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


@functools.cache
def missing() -> tuple[str, ...]:
    """A sentence for each thing to add."""
    needs = {
        extras.BROWSER.fix: extras.BROWSER.installed,
        "Install the system's Chromium, for example with `sudo apt install chromium`.": program(),
    }
    return tuple(fix for fix, found in needs.items() if not found)
