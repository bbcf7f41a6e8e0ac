"""Finds, among a call's arguments, a path that is later run or obeyed outside the sandbox.

A mount cannot guard a file that does not exist yet, so this keeps an agent from making one through an honest server.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from agents.confine import floor
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices, places

MAX_PATH_LENGTH = 4096


def run_outside(connector: Connector, args: object) -> str:
    """The first such path in a folder that the connector may write, or "". A relative one may mean any of them."""
    for folder in choices.paths(connector)[1]:
        for text in _texts(args):
            spelled = os.path.join(folder, os.path.expanduser(text.removeprefix("file://")))
            for path in (Path(os.path.normpath(spelled)), places.real(spelled)):
                if path.is_relative_to(folder) and floor.is_autorun(str(path.relative_to(folder))):
                    return str(path)
    return ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str) and len(value) < MAX_PATH_LENGTH and "\0" not in value and "\n" not in value.strip():
        yield value.strip()
