"""Driving a seat's browser as an agent does, on sites that the test has started."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path

from PIL import Image

from tests.support.consoles import until
from tests.support.sites import Reply

ACT_FREELY = """
[[rule]]
name = "act on pages"
decision = "allow"
tool = ["browser.click", "browser.type", "browser.select", "browser.press"]
even_if_tainted = true
"""


def html(body):
    return Reply(f"<!doctype html><meta charset=utf-8>{body}".encode(), headers={"Content-Type": "text/html"})


def succeeded(action):
    assert action["status"] == "succeeded", action["error"] or action["decision"]
    return action["result"]


def ref(action, element):
    """The reference that the action's outline gives to an element, named as in `button "Save"`."""
    text = succeeded(action)["text"]
    found = re.search(rf"{re.escape(element)}.*?\[ref=(\w+)\]", text)
    assert found, text
    return found[1]


def picture(jpeg):
    return Image.open(io.BytesIO(jpeg)).convert("RGB")


def fetched(console, route):
    """A screenshot or a frame. A page that is busy gives none at first."""
    return picture(until(lambda: (reply := console.api.get(route)).is_success and reply.content))


def descendants(console):
    """The ids of the console's live child processes and of theirs, each with its command line."""
    parents, commands = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            commands[int(folder.name)] = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
        except OSError:
            continue
        if state != "Z":
            parents[int(folder.name)] = int(parent)
    found = {console.process.pid}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return {pid: commands[pid] for pid in found - {console.process.pid}}


def are_gone(pids):
    def is_live(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    return not any(map(is_live, pids))


def files_holding(word, folder):
    def holds(file):
        # A running console and its browser make and remove files as they go.
        with suppress(OSError):
            return word.encode() in file.read_bytes()

    files = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    return [file for file in files if file.is_file() and holds(file)]
