"""Lays out changed files as a tree with their diffs, for a draft's review and for a run's net change.

A page holds a bounded number of files and of diff lines. The rest are fetched a file at a time, when they are reached.
A picture is served only if its bytes are of a format that can hold no script.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from pydantic import BaseModel, Field

from agents.drafts.file_diffs import Compared, File
from agents.errors import NotFound
from agents.tools.files.pictures import media_type_of
from console.pages import diffs, forms

MAX_FILES = 500
# In lines: of all diffs that come with the page, of one of those, and of one that is fetched unasked.
MAX_INLINE = 2500
MAX_INLINE_FILE = 400
MAX_UNASKED = 1500
# So many characters count as one more line, since a minified file has few.
LINE_LENGTH = 200
MAX_ROWS = 2000
MAX_INDENT = 6

_PICTURE_NAME = re.compile(r"\.(png|jpe?g|gif|webp)$", re.IGNORECASE)


class _Start(BaseModel):
    start: int = Field(ge=0)


@dataclass(frozen=True)
class Shown:
    file: File
    key: str
    # How its diff arrives: "inline", "when-seen" or "when-asked". Empty if there is none.
    arrives: str
    viewed: bool
    changed_since_viewed: bool

    @property
    def keys(self) -> str:
        """Those of the paths that land if it is chosen."""
        return f"{self.key} {key_of(self.file.moved_from)}" if self.file.moved_from else self.key


@dataclass(frozen=True)
class Node:
    """A row of the tree, which is a folder unless it has a file."""

    name: str
    depth: int
    shown: Shown | None = None

    @property
    def indent(self) -> int:
        return min(self.depth, MAX_INDENT)


@dataclass(frozen=True)
class Listing:
    files: list[Shown]
    tree: list[Node]
    # Of all files, and not only of this page's.
    count: int
    added: int
    removed: int
    viewed_elsewhere: int
    # Where this page's files start, and those of the pages before and after it.
    start: int
    earlier: int | None
    later: int | None


def key_of(path: str) -> str:
    """A name for a path that is safe in an id, a URL and a form, whatever the path holds."""
    return hashlib.sha256(path.encode()).hexdigest()[:24]


def listing(request: HttpRequest, files: Sequence[File], marks: Mapping[str, str]) -> Listing:
    """`marks` has the version at which each key was viewed. A moved file is shown once, at its new path."""
    files = [file for file in files if not file.moved_to]
    ordered, start = sorted(files, key=_folders_first), _start(request)
    start = start if start < len(ordered) else 0
    shown = list(_shown(ordered[start : start + MAX_FILES], marks))
    viewed = sum(marks.get(key_of(file.path)) == file.version for file in ordered) if marks else 0
    return Listing(
        shown,
        list(_tree(shown)),
        count=len(files),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        viewed_elsewhere=viewed - sum(each.viewed for each in shown),
        start=start,
        earlier=max(start - MAX_FILES, 0) if start else None,
        later=start + MAX_FILES if start + MAX_FILES < len(ordered) else None,
    )


def one_file(request: HttpRequest, find: Callable[[Callable[[str], bool]], Compared | None]) -> HttpResponse:
    """Part of one file's diff, or with `side` one version of a picture."""
    key = request.GET.get("file")
    found = find(lambda path: key_of(path) == key)
    if found is None:
        raise NotFound("no_such_file", "That file is no longer among the changes. Load the page again.")
    pictures = {
        side: data
        for side, data in (("before", found.old), ("after", found.new))
        # A picture cannot be masked.
        if data and media_type_of(data) and not found.redactor.value_in(data)
    }
    if side := request.GET.get("side"):
        if side not in pictures:
            raise NotFound("no_picture", "That is no picture that can be shown. Export the file to look at it.")
        headers = {"Content-Security-Policy": "sandbox"}
        return HttpResponse(pictures[side], content_type=media_type_of(pictures[side]), headers=headers)
    rows, start = diffs.rows(found.file.diff) if found.file.diff else [], _start(request)
    end = start + MAX_ROWS
    context = {"file": found.file, "rows": rows[start:end], "end": end, "more": max(len(rows) - end, 0)}
    return render(request, "reviews/file_body.html", context | {"pictures": [] if start else list(pictures)})


def _start(request: HttpRequest) -> int:
    return forms.checked(_Start, {"start": request.GET.get("start") or 0}).start


def _folders_first(file: File) -> list[tuple[bool, str]]:
    *folders, name = file.path.split("/")
    return [*((False, folder) for folder in folders), (True, name)]


def _shown(files: Sequence[File], marks: Mapping[str, str]) -> Iterator[Shown]:
    room = MAX_INLINE
    for file in files:
        key, size = key_of(file.path), file.diff.count("\n") + len(file.diff) // LINE_LENGTH
        viewed = marks.get(key) == file.version
        if not size and _PICTURE_NAME.search(file.path):
            arrives = "when-seen"
        elif size > MAX_UNASKED or "too large to show" in file.note:
            # By itself, a file that others crowded out may well fit.
            arrives = "when-asked"
        elif size and (viewed or size > min(room, MAX_INLINE_FILE)):
            arrives = "when-seen"
        else:
            arrives, room = "inline" if size else "", room - size
        yield Shown(file, key, arrives, viewed, changed_since_viewed=key in marks and not viewed)


def _tree(files: Sequence[Shown]) -> Iterator[Node]:
    """A folder that holds nothing but one folder shares its row."""
    children = defaultdict(set)
    for shown in files:
        for folder, child in pairwise(["", *_folders(shown.file.path), shown.file.path]):
            children[folder].add(child)
    around = [""]
    for shown in files:
        path = shown.file.path
        while not path.startswith(around[-1]):
            around.pop()
        for folder, child in pairwise([*_folders(path), path]):
            if len(folder) > len(around[-1]) and (child == path or len(children[folder]) > 1):
                yield Node(folder[len(around[-1]) : -1] or "/", len(around) - 1)
                around.append(folder)
        yield Node(path[len(around[-1]) :], len(around) - 1, shown)


def _folders(path: str) -> list[str]:
    """The outermost first, each with its slash."""
    return [path[: slash.end()] for slash in re.finditer("/", path)]
