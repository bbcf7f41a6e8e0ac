"""The `files.list` tool, which lists the tree below a folder a page at a time, shallowest paths first."""

from collections.abc import Iterator
from itertools import islice
from unicodedata import normalize

from pydantic import Field, field_validator

from agents.confine import paths
from agents.confine.entries import Type
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.files import patterns, targets
from agents.tools.files.walk import walk
from agents.tools.preview import Preview, display_path

PAGE = 240


class ListArguments(Arguments):
    path: targets.FolderText = Field(".", description="The folder to list; by default the whole workspace.")
    glob: str = Field(
        "",
        max_length=patterns.MAX_LENGTH,
        description="Keep only matching paths: `*.py` at any depth, `src/**/*.{ts,tsx}`, or `./*` for one level.",
    )
    offset: int = Field(0, ge=0, lt=2**53, description="How many items to skip. Pass `next` to continue.")

    @field_validator("glob")
    @classmethod
    def _is_valid(cls, glob: str) -> str:
        if glob:
            patterns.glob(glob)
        return glob


class List(Tool[ListArguments]):
    name = "files.list"
    description = (
        f"List the files, folders and links below a folder, shallowest first, {PAGE} at a time. "
        "Credential files are left out, and so are .git and untracked dependency and build folders unless you name one."
    )
    arguments = ListArguments
    read_only = True
    open_world = False

    def resolve(self, args: ListArguments, context: Context) -> Resolution:
        touch = targets.browsed(self.name, args.path, context)
        record = {"path": touch.target, "glob": args.glob}
        return Resolution((touch,), Preview(f"list {display_path(touch.target)}"), touch.target, record)

    def act(self, args: ListArguments, resolution: Resolution, context: Context) -> Outcome:
        start = resolution.touches[0].target
        found = walk(start, context, named=args.glob.split("/")[:-1])
        if args.glob:
            matcher = patterns.glob(args.glob)

            def fits(path: str) -> bool:
                below = path.removeprefix(f"{start}/")
                return any(matcher.fullmatch(form.encode()) for form in (below, normalize("NFC", below)))

            # The glob is taken from the listed folder. Matching a name before it is masked would spell its secret out.
            matching = (item for item in _masked(found, context) if fits(item[0]))
            page = list(islice(matching, args.offset, args.offset + PAGE + 1))
        else:
            page = list(_masked(islice(found, args.offset, args.offset + PAGE + 1), context))
        items = [{"path": path, "type": kind.value} for path, kind in page[:PAGE]]
        truncated = len(page) > PAGE
        return Outcome(
            {"items": items, "truncated": truncated, "next": args.offset + PAGE if truncated else None},
            {"path": start, "items": len(items)},
        )


def _masked(found: Iterator[tuple[str, Type]], context: Context) -> Iterator[tuple[str, Type]]:
    while batch := list(islice(found, PAGE + 1)):
        names = context.redactor.each([paths.printable(path) for path, _ in batch])
        yield from zip(names, (kind for _, kind in batch), strict=True)


TOOL = List()
