"""The types for an action's preview, which is the summary, warnings and diffs that the operator sees on a card.

A preview is all plain text, and is redacted before it is stored.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: str  # created, changed, deleted, moved, mode, link; or summary, for a whole folder
    diff: str = ""  # the hunks of a unified diff, without file headers
    note: str = ""  # what a diff cannot say: "binary, 12 kB", "to docs/a.md", "644 to 755", "312 files"


@dataclass(frozen=True)
class Passage:
    label: str
    text: str


@dataclass(frozen=True)
class Preview:
    summary: str  # completes "The seat wants to ...": "edit src/app.py"
    warnings: tuple[str, ...] = ()
    facts: tuple[Passage, ...] = ()  # one line each, shown as a table
    passages: tuple[Passage, ...] = ()  # shown as blocks: a command, its output, a request's body
    files: tuple[FileChange, ...] = ()


def headline(tool: str, preview: dict[str, Any]) -> str:
    """The summary as it stands above the rest of a stored preview, where a command follows in full."""
    return "run a command" if tool == "shell.run" and preview["passages"] else str(preview["summary"])


def display_path(path: str) -> str:
    return "the workspace" if path == "." else path
