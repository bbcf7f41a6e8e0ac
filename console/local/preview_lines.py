"""Lays out a stored preview as lines of text, for a terminal or a chat. Whatever an agent wrote in it is escaped."""

from collections.abc import Iterator
from typing import Any, Literal

from console.local.escape import one_line, visible

# It goes before each line of a text or a diff, and keeps the agent's lines from passing for ours.
BAR = "│ "

Role = Literal["warning", "fact", "heading", "text", "diff"]
QUOTED = ("text", "diff")


def of(preview: dict[str, Any]) -> Iterator[tuple[Role, str]]:
    for warning in preview["warnings"]:
        yield "warning", one_line(f"! {warning}")
    for fact in preview["facts"]:
        yield "fact", one_line(f"{fact['label']}: {fact['text']}")
    for passage in preview["passages"]:
        yield "heading", one_line(f"{passage['label']}:")
        yield from (("text", line) for line in block(passage["text"]))
    for file in preview["files"]:
        yield "heading", one_line(f"{file['kind']} {file['path']}" + (file["note"] and f" ({file['note']})"))
        yield from (("diff", line) for line in block(file["diff"]))


def block(text: str) -> list[str]:
    return visible(text).removesuffix("\n").split("\n") if text else []


def with_moves_joined(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A review's files, with one entry for the two paths of each move."""
    return [
        file | {"kind": "moved", "path": f"{file['moved_from']} -> {file['path']}"} if file["moved_from"] else file
        for file in files
        if not file["moved_to"]
    ]
