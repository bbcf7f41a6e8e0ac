"""The `files.read` tool, which reads a text file a page at a time, or a picture whole.

The text is redacted before it is cut into pages, and memory use does not grow with the file's size.
"""

from typing import TextIO

from pydantic import Field

from agents.confine import paths
from agents.errors import Failed
from agents.policy.touches import Effect
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.files import pictures, targets, text
from agents.tools.preview import Preview
from vault.redactor import Span, merged

PAGE = 100_000


class ReadArguments(Arguments):
    path: targets.PathText = Field(description="The file, relative to the workspace or absolute within it.")
    offset: int = Field(0, ge=0, lt=2**53, description="The first character, from 0. Pass `next` to continue.")
    limit: int = Field(PAGE, ge=1, lt=2**53, description=f"How many characters to read; at most {PAGE} come back.")


class Read(Tool[ReadArguments]):
    name = "files.read"
    description = (
        "Read a text file in the workspace, or look at a PNG, JPEG, GIF or WebP picture. "
        "If `truncated` is true, `next` is the offset of the rest."
    )
    arguments = ReadArguments
    read_only = True
    open_world = False

    def resolve(self, args: ReadArguments, context: Context) -> Resolution:
        touch = targets.target_touch(self.name, args.path, Effect.READ, context)
        return Resolution((touch,), Preview(f"read {touch.target}"), touch.target, {"path": touch.target})

    def act(self, args: ReadArguments, resolution: Resolution, context: Context) -> Outcome:
        path = resolution.touches[0].target
        try:
            try:
                return self._read_text(path, args, context)
            except Failed as failure:
                if failure.code != "binary" or (image := pictures.read_picture(path, context)) is None:
                    raise
        except OSError as error:
            raise paths.failure(path, error) from error
        result = {"text": "", "truncated": False, "next": None, "image": image}
        return Outcome(result, {"path": path, "picture": image["mimeType"]})

    def _read_text(self, path: str, args: ReadArguments, context: Context) -> Outcome:
        limit = min(args.limit, PAGE)
        # A secret that crosses either end of the page is recognised only with the text beyond it.
        margin = context.redactor.margin
        start = min(args.offset, margin)
        with text.open_text(context.workspace, path) as file:
            head = file.read(min(args.offset - start, text.HEAD))
            _skip(file, args.offset - start - len(head), context)
            window = file.read(start + limit + margin)
        # A short head runs on into the window, and would lose its last line if it were given apart.
        if len(head) < text.HEAD:
            window, start, head = head + window, start + len(head), ""
        spans = merged([*context.redactor.spans(window), *context.redactor.personal_spans(window, head)])
        page, end = _page(window, spans, start, limit)
        truncated = end < len(window)
        return Outcome(
            {"text": page, "truncated": truncated, "next": args.offset + end - start if truncated else None},
            {"path": path, "offset": args.offset, "characters": len(page)},
        )


def _skip(file: TextIO, characters: int, context: Context) -> None:
    while characters and (block := file.read(min(characters, text.BLOCK))):
        if context.cancelled.is_set():
            raise Failed("cancelled", "The operator stopped this read.")
        characters -= len(block)


def _page(window: str, spans: list[Span], start: int, limit: int) -> tuple[str, int]:
    """The masked text from `start`, and where in the window it ends. A mask is never cut, nor makes a page too long."""
    pieces: list[str] = []
    position, room = start, limit
    for span in spans:
        if span.end <= position:
            continue
        plain = window[position : span.start]
        if len(plain) >= room or span.start >= start + limit:
            break
        if len(plain) + len(span.mask) > room and (pieces or plain):
            return "".join([*pieces, plain]), span.start
        pieces += [plain, span.mask]
        position, room = span.end, room - len(plain) - len(span.mask)
    end = max(position, min(position + room, start + limit))
    return "".join([*pieces, window[position:end]]), end


TOOL = Read()
