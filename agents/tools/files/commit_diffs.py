"""Loads both sides of the edits between two commits, for the diffs of reviews and push cards.

The smallest files are loaded first, and only as many as fit a fixed number of bytes.
"""

from collections.abc import Iterator, Mapping, Sequence

from agents.confine.draft.blobs import LINK, Version, mode_of
from agents.confine.draft.history import SUBMODULE, Blob, Edit
from agents.confine.draft.plumbing import Plumbing
from agents.confine.entries import Entry
from agents.tools.files.diffs import describe
from agents.tools.preview import FileChange
from vault.redactor import Redactor

# A lock file of a few megabytes is common, and a change to it decides what gets installed.
MAX_DIFF_BYTES = 4 << 20
MAX_BYTES_COMPARED = 16 << 20

# What is at a path, and its bytes unless they are too many.
Side = tuple[Entry | None, bytes | None]


def blob_names(edits: Sequence[Edit]) -> set[str]:
    return {blob.name for edit in edits for blob in (edit.old, edit.new) if blob and blob.mode != SUBMODULE}


def smallest_that_fit(sizes: Mapping[str, int], limit: int) -> Iterator[str]:
    """The names to compare, none over the limit. Large files cannot crowd small ones out."""
    room = MAX_BYTES_COMPARED
    for name in sorted(sizes, key=lambda name: (sizes[name], name)):
        room -= sizes[name]
        if room < 0 or sizes[name] > limit:
            return
        yield name


def sides(git: Plumbing, edits: Sequence[Edit]) -> Iterator[tuple[str, Side, Side]]:
    """Each edit's path, with what was there and what is."""
    names = blob_names(edits)
    sizes = git.sizes(names) if names else {}
    texts, room = dict(git.contents(list(smallest_that_fit(sizes, MAX_DIFF_BYTES)))), 2 * MAX_BYTES_COMPARED

    def side(blob: Blob | None) -> Side:
        nonlocal room
        if blob is None:
            return None, b""
        data = f"Submodule at {blob.name}\n".encode() if blob.mode == SUBMODULE else texts.get(blob.name)
        # One blob can stand at many paths.
        room -= len(data or b"")
        data = data if room >= 0 else None
        if int(blob.mode, 8) == LINK:
            return Version(LINK, (data or b"").decode(errors="replace")).entry(), b""
        return Version(mode_of(int(blob.mode, 8)), blob.name, sizes.get(blob.name, 0)).entry(), data

    return ((edit.path, side(edit.old), side(edit.new)) for edit in edits)


def describe_edits(git: Plumbing, edits: Sequence[Edit], redactor: Redactor) -> list[FileChange]:
    return [describe(path, old[0], new[0], old[1], new[1], redactor) for path, old, new in sides(git, edits)]
