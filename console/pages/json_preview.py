"""Converts a JSON document to a readable `Preview`, with short values in a table and long ones in blocks.

Where something is too long and is left out, the preview says how much.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from agents.tools.preview import Passage, Preview

MAX_FACT_LENGTH = 160
MAX_PASSAGE_LENGTH = 20_000
MAX_ENTRIES = 100


def outline(document: Mapping[str, Any]) -> Preview:
    entries = list(_entries("", document))
    facts, passages = [], []
    for label, text in entries[:MAX_ENTRIES]:
        if len(text) > MAX_PASSAGE_LENGTH:
            label = f"{label} (the first {MAX_PASSAGE_LENGTH:,} of {len(text):,} characters)"
        if "\n" in text or len(text) > MAX_FACT_LENGTH:
            passages.append(Passage(label, text[:MAX_PASSAGE_LENGTH]))
        else:
            facts.append(Passage(label, text))
    if len(entries) > MAX_ENTRIES:
        facts.append(Passage("not shown", f"{len(entries) - MAX_ENTRIES:,} more values"))
    return Preview("", facts=tuple(facts), passages=tuple(passages))


def _entries(label: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _entries(f"{label} {key.replace('_', ' ')}".strip(), inner)
    elif isinstance(value, list):
        yield from _entries(label, "\n".join(map(_inline, value)))
    elif text := _inline(value):
        yield label, text


def _inline(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case dict():
            return ", ".join(f"{key}: {_inline(inner)}" for key, inner in value.items())
        case list():
            return ", ".join(map(_inline, value))
    return str(value)
