"""The `files.search` tool, which finds the lines that match a regular expression.

No pattern can match any part of a secret, so a search cannot be used to guess one.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TextIO

from pydantic import Field, field_validator

from agents.confine import floor, paths
from agents.confine.entries import Type
from agents.errors import Failed
from agents.policy.touches import Effect
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.files import patterns, ripgrep, targets, text
from agents.tools.files.walk import walk
from agents.tools.preview import Preview, display_path
from vault.redactor import Redactor, Span, merged

READ = "files.read"
MAX_ITEMS = 200
MAX_LINE_LENGTH = 400
SECONDS = 20
# Few files at first, for a common word, then as many as fit any system's command line.
FIRST_BATCH, MAX_BATCH = 500, 4000
# Encodes to a byte that is not UTF-8, which no character or class matches.
UNMATCHABLE = "\udcff"


class SearchArguments(Arguments):
    pattern: str = Field(
        min_length=1,
        max_length=patterns.MAX_LENGTH,
        description="A regular expression (RE2 syntax), matched within each line. Start with (?i) to ignore case.",
    )
    path: targets.FolderText = Field(".", description="The folder or file to search; by default the whole workspace.")

    @field_validator("pattern")
    @classmethod
    def _is_valid(cls, pattern: str) -> str:
        patterns.regex(pattern)
        return pattern


class Search(Tool[SearchArguments]):
    name = "files.search"
    description = (
        f"Find up to {MAX_ITEMS} matching lines in the workspace's text files. If `truncated` is true, narrow the "
        "pattern or the path. Credential files are left out, and so are .git and untracked dependency and build "
        "folders unless `path` names one."
    )
    arguments = SearchArguments
    read_only = True
    open_world = False
    lane = "search"

    def resolve(self, args: SearchArguments, context: Context) -> Resolution:
        touch = targets.browsed(self.name, args.path, context)
        preview = Preview(f"search {display_path(touch.target)} for {args.pattern}")
        is_guarded = context.guarded and any(map(context.guarded, (touch.target, *touch.aliases)))
        touches = (touch, replace(touch, tool=READ)) if is_guarded else (touch,)
        return Resolution(touches, preview, touch.target, {"path": touch.target, "pattern": args.pattern})

    def act(self, args: SearchArguments, resolution: Resolution, context: Context) -> Outcome:
        start = resolution.touches[0].target
        items: list[Json] = []
        truncated = True
        files: Iterator[str] = (path for path, kind in walk(start, context) if kind is Type.FILE)
        left_out: list[str] = []
        if not any(touch.tool == READ for touch in resolution.touches):
            files = _unguarded(files, context, left_out)
        with suppress(_OutOfTime):
            for item in _matches(args.pattern, files, context):
                if len(items) == MAX_ITEMS:
                    break
                items.append(item)
            else:
                truncated = False
        result = {"items": items, "truncated": truncated} | ({"left_out": len(left_out)} if left_out else {})
        return Outcome(result, {"path": start, "items": len(items)})


class _OutOfTime(Exception):
    """The search ends with what it has found so far."""


def _unguarded(files: Iterator[str], context: Context, left_out: list[str]) -> Iterator[str]:
    """Those that may be read without asking. The others are not matched at all, since even a count would tell."""
    for path in files:
        if context.guarded and context.guarded(path) and not context.permits(floor.touch(READ, path, Effect.READ)):
            left_out.append(path)
        else:
            yield path


def _matches(pattern: str, files: Iterator[str], context: Context) -> Iterator[Json]:
    matcher = patterns.regex(pattern)
    deadline = time.monotonic() + SECONDS
    size = FIRST_BATCH
    while batch := list(islice(files, size)):
        size = MAX_BATCH
        for path in ripgrep.candidates(context.workspace, batch, pattern, _time_left(deadline, context)):
            try:
                file = text.open_text(context.workspace, path)
            except (OSError, Failed):
                continue  # binary, just gone, or not ours to open
            with file:
                first_line, head = 1, ""
                for block, spans in _blocks(file, context.redactor):
                    _time_left(deadline, context)
                    personal = partial(context.redactor.personal_spans, block, head)
                    for number, line in _matching_lines(matcher, block, spans, personal):
                        name = context.redactor.text(paths.printable(path))
                        yield {"path": name, "line": first_line + number, "text": line}
                    first_line, head = first_line + block.count("\n"), head or block[: text.HEAD]


def _blocks(file: TextIO, redactor: Redactor) -> Iterator[tuple[str, list[Span]]]:
    """The file in runs of whole lines, each with its secrets, also those that begin or end in a neighbouring run."""
    before, block = "", _next_block(file)
    while block:
        following = _next_block(file)
        shift = len(before)
        spans = [
            Span(max(start - shift, 0), min(end - shift, len(block)), mask)
            for start, end, mask in redactor.spans(before + block + following[: redactor.margin])
            if end > shift and start < shift + len(block)
        ]
        yield block, spans
        before, block = block[-redactor.margin :], following


def _next_block(file: TextIO) -> str:
    block = file.read(text.BLOCK)
    return block + file.readline(text.BLOCK) if len(block) == text.BLOCK else block


def _matching_lines(
    matcher: Any, block: str, spans: list[Span], personal: Callable[[], list[Span]]
) -> Iterator[tuple[int, str]]:
    """Each matching line's number within the block, from 0, and its masked text. Personal data can be matched."""
    blanked = text.masked_by_line(block, (span._replace(mask=UNMATCHABLE) for span in spans))
    view = blanked.replace("\r\n", "\n").removesuffix("\n").encode("utf-8", "surrogateescape")
    shown: list[str] = []
    position = number = 0
    while position <= len(view) and (match := matcher.search(view, position)):
        shown = shown or text.masked_by_line(block, merged([*spans, *personal()])).split("\n")
        number += view.count(b"\n", position, match.start())
        column = len(view[view.rfind(b"\n", 0, match.start()) + 1 : match.start()].decode(errors="replace"))
        yield number, _shortened(shown[number].removesuffix("\r"), column)
        line_end = view.find(b"\n", match.start())
        position, number = (len(view) if line_end < 0 else line_end) + 1, number + 1


def _shortened(line: str, column: int) -> str:
    """A long line is cut to the stretch around its match, with a mark at each cut."""
    start = max(0, min(column - MAX_LINE_LENGTH // 4, len(line) - MAX_LINE_LENGTH))
    end = start + MAX_LINE_LENGTH
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


def _time_left(deadline: float, context: Context) -> float:
    if context.cancelled.is_set():
        raise Failed("cancelled", "The operator stopped this search.")
    if (left := deadline - time.monotonic()) <= 0:
        raise _OutOfTime
    return left


TOOL = Search()
