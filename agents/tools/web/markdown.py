"""Converts HTML to Markdown in a subprocess, so that no page can exhaust the server or outlast the deadline.

A small page of nested quotations or spanning cells can expand to gigabytes, and native code cannot be interrupted.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from agents.confine.egress.deadline import Deadline
from agents.errors import Failed

# -P keeps this folder's modules from shadowing installed ones.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("converter.py")))


class Markdown(NamedTuple):
    text: str
    cut: bool
    too_deep: bool  # elements nested beyond the converter's limit are missing


def to_markdown(html: str, url: str, deadline: Deadline) -> Markdown:
    """Scripts, styles and hidden elements are dropped, and links are made absolute."""
    with (
        subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child,
        ThreadPoolExecutor(1, thread_name_prefix="markdown") as executor,
    ):
        try:
            output, _ = deadline.result(executor.submit(child.communicate, f"{url}\n{html}".encode()))
        finally:
            child.kill()
    if child.returncode != 0:
        raise Failed("page_too_complex", "The page is too complex to convert. Read its HTML with web.request.")
    return Markdown(*json.loads(output))
