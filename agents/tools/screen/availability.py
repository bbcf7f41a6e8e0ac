"""Checks whether the programs that a desktop needs are installed. The sandbox is tested when a desktop starts."""

import functools
import shutil
import sys

from agents import extras
from agents.confine.sandbox.view import SYSTEM_PATH


@functools.cache
def missing() -> tuple[str, ...]:
    """A sentence for each thing to add."""
    if sys.platform != "linux":
        return ("Run Seatwarden on Linux.",)
    needs = {
        extras.DESKTOP.fix: extras.DESKTOP.installed,
        "Install Xvfb, for example with `sudo apt install xvfb`.": shutil.which("Xvfb", path=SYSTEM_PATH),
        "Install xdotool, for example with `sudo apt install xdotool`.": shutil.which("xdotool", path=SYSTEM_PATH),
    }
    return tuple(fix for fix, found in needs.items() if not found)
