"""The types for an action's preview, which is the summary, warnings and diffs that the operator sees on a card.

A preview is all plain text, and is redacted before it is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# In characters: of a page of files, of a preview that is not paged at all, and what a file counts for besides its text.
PAGE_LENGTH = 50_000
MAX_UNPAGED_LENGTH = 250_000
FILE_LENGTH = 100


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


@dataclass(frozen=True)
class FilePage:
    files: Sequence[dict[str, str]]
    # Where the next page starts, and how many files that and later ones have.
    end: int
    remaining: int


def file_page(files: Sequence[dict[str, str]], start: int = 0) -> FilePage:
    """Some of a stored preview's files, each of them whole."""
    length, end = 0, None
    for number in range(start, len(files)):
        length += FILE_LENGTH + sum(map(len, files[number].values()))
        if end is None and length >= PAGE_LENGTH:
            end = number + 1
        if end and (start or length > MAX_UNPAGED_LENGTH):
            return FilePage(files[start:end], end, len(files) - end)
    return FilePage(files[start:], len(files), 0)


def headline(tool: str, preview: dict[str, Any]) -> str:
    """The summary as it stands above the rest of a stored preview, where a command follows in full."""
    return "run a command" if tool == "shell.run" and preview["passages"] else str(preview["summary"])


def display_path(path: str) -> str:
    return "the workspace" if path == "." else path
