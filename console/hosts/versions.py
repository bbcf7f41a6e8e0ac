"""The oldest version of each host whose hooks are known to show every call as it will run, and the check for it."""

import re
import subprocess

from console.hosts.configuration import layout

# The versions that the tests drive. Older ones hide things: Codex 0.153 omits the folder in which a command runs.
OLDEST = {"claude-code": "2.1.358", "codex": "0.177.4", "gemini": "0.72.0"}
MAX_SECONDS = 30

_PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini"}
_VERSION = re.compile(r"\b(\d{1,9})\.(\d{1,9})\.(\d{1,9})\b")


def too_old(host: str, version: str) -> str:
    """The cause and the fix, as two sentences. Empty for a version that is new enough, or for no version."""
    found = _VERSION.search(version)
    if not found or [*map(int, found.groups())] >= [*map(int, OLDEST[host].split("."))]:
        return ""
    cause = f"{layout(host).title} {found[0]} is too old, and its hooks may not show what a call really does."
    return f"{cause} Update it to {OLDEST[host]} or later, and start a new conversation."


def fault(host: str) -> str:
    """What is wrong with the version of the host's program on the PATH, if there is such a program."""
    command = [_PROGRAMS[host], "--version"]
    try:
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=MAX_SECONDS).stdout
    except FileNotFoundError:
        return ""
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    if found := _VERSION.search(said.decode(errors="replace")):
        return too_old(host, found[0])
    return f"`{' '.join(command)}` gives no version. Repair it, or install {OLDEST[host]} or later."
