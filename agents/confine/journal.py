"""The record from which a change set can be taken back. It is on disk before the workspace is touched.

In the action's folder, `undo/journal.json` lists the changes, `undo/copies` holds the bytes of every replaced file
end to end, and `undo/phase` says how far things got. Git's large files are there as differences from an
`undo/base-N` (see `deltas`). An undo in a git repository first works out which changes it
needs, and keeps them in `undo/plan.json` so that they can be finished after a crash.
"""

import json
import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from agents import progress
from agents.confine import deltas, entries, paths
from agents.confine import git_updates as git
from agents.confine.entries import Entry, Type
from agents.confine.git_layout import Role
from agents.errors import Conflict
from vault.disk import sync, write_durably

FORMAT = 3
# The first does not say what its changes mean to git, and the second has no differences.
READABLE_FORMATS = (1, 2, FORMAT)
BLOCK = 1 << 18
ROWS_AT_ONCE = 1000


class Phase(StrEnum):
    APPLYING = "applying"
    APPLIED = "applied"
    UNDOING = "undoing"
    UNDONE = "undone"


@dataclass(frozen=True, slots=True)
class Stored:
    """Bytes kept in a file that is opened without following links: all of it, or `size` bytes from `start`."""

    root: Path
    path: str
    start: int = 0

    def blocks(self, size: int) -> Iterator[bytes]:
        with open(paths.open_file(self.root, self.path), "rb", buffering=0) as source:
            source.seek(self.start)
            while size and (block := source.read(min(size, BLOCK))):
                size -= len(block)
                yield block


@dataclass(frozen=True)
class Delta(Stored):
    """Bytes kept as their difference from a base in the same folder. The difference takes `length` bytes."""

    length: int = 0
    base: str = ""

    def blocks(self, size: int) -> Iterator[bytes]:
        yield deltas.unpack(b"".join(Stored.blocks(self, self.length)), self.root / self.base)[:size]


@dataclass(frozen=True, slots=True)
class Change:
    """One path's way from `before` to `after`, where None is absence. `source` has the bytes of a file `after`."""

    root: Path
    path: str
    before: Entry | None
    after: Entry | None
    source: bytes | Stored = field(default=b"", repr=False)

    def old_blocks(self) -> Iterator[bytes]:
        if self.before and self.before.type is Type.FILE:
            yield from Stored(self.root, self.path).blocks(self.before.size)

    def new_blocks(self) -> Iterator[bytes]:
        if self.after and self.after.type is Type.FILE:
            yield from [self.source] if isinstance(self.source, bytes) else self.source.blocks(self.after.size)


def outside_new_folders(changes: Sequence[Change]) -> list[Change]:
    """The changes whose paths need a look. While a folder is absent, so is all that would be made in it."""
    new = {(each.root, each.path) for each in changes if each.before is None and entries.is_folder(each.after)}
    return [each for each in changes if each.before or (each.root, each.path.rpartition("/")[0]) not in new]


@dataclass(frozen=True)
class Journal:
    folder: Path
    # How the name of each temporary file begins, recorded so that none outlives a crash.
    scratch: str
    # The changes that take the change set back, in the order for doing so.
    reversal: Sequence[Change]
    # What the change set meant to git, or None if that was not recorded.
    updates: Sequence[git.Update] | None = ()
    # The git objects that it added, which stay.
    objects: Sequence[Change] = ()

    def enter(self, phase: Phase) -> None:
        enter(self.folder.parent, phase)

    def begin_undo(self, plan: Sequence[Change]) -> "Journal":
        """Record these changes as the ones that take the change set back."""
        if plan == self.reversal:
            (self.folder / "plan.json").unlink(missing_ok=True)
        else:
            rows = [_row(change) | _source(change) for change in plan]
            write_durably(self.folder / "plan.json", json.dumps(rows).encode())
        self.enter(Phase.UNDOING)
        return replace(self, reversal=plan)


def phase(action_folder: Path) -> Phase | None:
    try:
        return Phase((action_folder / "undo" / "phase").read_text())
    except FileNotFoundError:
        return None


def enter(action_folder: Path, phase: Phase) -> None:
    write_durably(action_folder / "undo" / "phase", phase.encode())


def begin(
    action_folder: Path, changes: Sequence[Change], updates: Sequence[git.Update] = (), objects: Sequence[Change] = ()
) -> str:
    """Copy what the changes will replace, and record them as being applied. Returns the journal's `scratch`."""
    folder = action_folder / "undo"
    action_folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    scratch = f".seatwarden-{secrets.token_hex(8)}"
    head = {"format": FORMAT, "scratch": scratch, "git": git.to_json(updates), "objects": list(map(_row, objects))}
    write_durably(folder / "journal.json", in_pieces(head, _copied_rows(folder, changes, updates)))
    enter(action_folder, Phase.APPLYING)
    for outer in (action_folder, action_folder.parent):
        entries.sync_folder(outer, ".")
    return scratch


def _copied_rows(folder: Path, changes: Sequence[Change], updates: Sequence[git.Update]) -> Iterator[dict[str, Any]]:
    """Each change's row, once its old bytes are copied. When the rows have run out, the copies are on disk."""
    with open(folder / "copies", "wb") as copies:
        start = 0
        for number, change in enumerate(progress.counted("keeping undo copies", changes), 1):
            row = _row(change) | {"start": start}
            if _is_worth_a_delta(change, updates):
                base = f"base-{number}"
                delta = deltas.pack(change.root / change.path, b"".join(change.old_blocks()), folder / base)
                row |= {"length": len(delta), "base": base}
                start += copies.write(delta)
            elif change.before:
                start += sum(map(copies.write, change.old_blocks()))
            yield row
        copies.flush()
        sync(copies.fileno())


def in_pieces(head: dict[str, Any], rows: Iterator[object]) -> Iterator[bytes]:
    """The JSON of `head` with the rows as its "changes", so that a large document is never in memory whole."""
    yield f'{json.dumps(head).removesuffix("}")}, "changes": ['.encode()
    separator = ""
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        yield f"{separator}{json.dumps(batch)[1:-1]}".encode()
        separator = ", "
    yield b"]}"


def _is_worth_a_delta(change: Change, updates: Sequence[git.Update]) -> bool:
    fits = change.before is not None and deltas.MIN_BYTES <= change.before.size <= deltas.MAX_BYTES
    return fits and git.role(change.root, change.path, updates) in (Role.INDEX, Role.LOG, Role.REF)


def amend(action_folder: Path) -> bool:
    """Record as `after` what each path holds now, and forget those that are unchanged. False if all are."""
    folder = action_folder / "undo"
    document = json.loads((folder / "journal.json").read_text())
    found = [(row, entries.inspect(Path(row["root"]), row["path"])) for row in document["changes"]]
    rows = [row | {"after": now and vars(now)} for row, now in found if now != _entry(row["before"])]
    write_durably(folder / "journal.json", json.dumps(document | {"changes": rows}).encode())
    return bool(rows)


def move_held_roots(action_folder: Path, root: Path) -> None:
    """Point the changes that were made through a descriptor, which has died with its process, at this folder."""
    file = action_folder / "undo" / "journal.json"
    document = json.loads(file.read_text())
    for row in (*document["changes"], *document["objects"]):
        if Path(row["root"]).parent == paths.DESCRIPTORS:
            row["root"] = str(root)
    write_durably(file, json.dumps(document).encode())


def load(action_folder: Path) -> Journal:
    folder = action_folder / "undo"
    try:
        document = json.loads((folder / "journal.json").read_text())
        planned = phase(action_folder) is Phase.UNDOING and (folder / "plan.json").exists()
        plan = json.loads((folder / "plan.json").read_text()) if planned else None
    except (OSError, ValueError):
        raise Conflict("journal_lost", "The record of this change cannot be read. Restore the files by hand.") from None
    if document["format"] not in READABLE_FORMATS:
        raise Conflict("journal_format", "Another version of Seatwarden made this change. Undo it with that version.")
    journal = _parse(folder, document)
    return journal if plan is None else replace(journal, reversal=[_change(folder, row) for row in plan])


def _parse(folder: Path, document: dict[str, Any]) -> Journal:
    root = cache(Path)
    updates = git.from_json(document["git"]) if "git" in document else None
    reversal = [
        Change(
            root(row["root"]),
            row["path"],
            before=_entry(row["after"]),
            # Git knows by an index's time which of its entries were too fresh to be trusted.
            after=_entry(row["before"], git.role(root(row["root"]), row["path"], updates or ()) is Role.INDEX),
            source=_copy(folder, row),
        )
        for row in reversed(document["changes"])
    ]
    objects = [_change(folder, row) for row in document.get("objects", ())]
    return Journal(folder, document["scratch"], reversal, updates, objects)


def _row(change: Change) -> dict[str, Any]:
    before, after = change.before and vars(change.before), change.after and vars(change.after)
    return {"root": str(change.root), "path": change.path, "before": before, "after": after}


def _source(change: Change) -> dict[str, Any]:
    match change.source:
        case Delta() as delta:
            return {"start": delta.start, "length": delta.length, "base": delta.base}
        case Stored() as stored:
            return {"start": stored.start}
        case text:
            return {"text": os.fsdecode(text)}


def _copy(folder: Path, row: dict[str, Any]) -> Stored:
    if "base" in row:
        return Delta(folder, "copies", row["start"], row["length"], row["base"])
    return Stored(folder, "copies", row["start"])


def _change(folder: Path, row: dict[str, Any]) -> Change:
    source = _copy(folder, row) if "start" in row else os.fsencode(row.get("text", ""))
    return Change(Path(row["root"]), row["path"], _entry(row["before"]), _entry(row["after"], timed=True), source)


def _entry(row: dict[str, Any] | None, timed: bool = False) -> Entry | None:
    # A restored file gets the present as its time: with its old one, make would keep what it built from the change.
    if not row:
        return None
    return Entry(Type(row["type"]), row["mode"], row["content"], row["size"], row["mtime_ns"] if timed else None)
