"""The `files.edit` tool, which makes one exact replacement in a text file.

The file's encoding, mode and line ends, and every byte outside the match, are preserved.
"""

import os
from collections.abc import Sequence

from pydantic import Field

from agents.confine import entries, paths
from agents.confine.journal import Change
from agents.errors import Failed
from agents.policy.touches import Effect, Touch
from agents.tools.base import Arguments, Context
from agents.tools.files import diffs, splices, targets, text, writing
from agents.tools.files.replacement import replaced
from agents.tools.preview import Preview
from agents.tools.splice import Splice

MAX_FILE_BYTES = 10_000_000


class EditArguments(Arguments):
    path: targets.PathText = Field(description="The file to change.")
    old: targets.Content = Field(description="The text to replace. It must occur exactly once, and hold no mask.")
    new: targets.Content = Field(description="What to put in its place, written literally.")


class Edit(writing.WritingTool[EditArguments]):
    name = "files.edit"
    verb = "edit"
    description = "Replace one exact piece of text in a file of the workspace. The file keeps its line ends."
    arguments = EditArguments

    def touches(self, args: EditArguments, context: Context) -> Sequence[Touch]:
        return [targets.target_touch(self.name, args.path, Effect.CHANGE, context)]

    def plan(self, args: EditArguments, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        path = touches[0].target
        with open(paths.open_file(context.workspace, path), "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > MAX_FILE_BYTES:
                raise Failed("too_large", f"{path} has more than {MAX_FILE_BYTES:,} bytes. Change it with a command.")
            old = file.read(status.st_size)
        new = _edited(path, old, args, context)
        if new == old:
            raise Failed("no_change", f"This edit would leave {path} as it is. Make `new` differ from `old`.")
        mode = status.st_mode & entries.PERMISSIONS
        return [Change(context.workspace, path, entries.file(old, mode), entries.file(new, mode), new)]

    def preview(self, args: EditArguments, planned: Sequence[Change], context: Context) -> Preview:
        (change,) = planned
        old, new = writing.old_bytes(change, MAX_FILE_BYTES), b"".join(change.new_blocks())
        shown = diffs.describe(change.path, change.before, change.after, old, new, context.redactor)
        return Preview(f"edit {change.path}", files=(shown,))

    def splice(self, planned: Sequence[Change]) -> Splice:
        (change,) = planned
        old, new = writing.old_bytes(change, MAX_FILE_BYTES), b"".join(change.new_blocks())
        assert change.before and old is not None
        return splices.between(ascii((str(change.root), change.path, change.before.mode)).encode(), old, new)


def _edited(path: str, data: bytes, args: EditArguments, context: Context) -> bytes:
    codec = text.encoding(data)
    if codec is None:
        raise text.binary(path)
    try:
        content = data.decode(codec, "surrogateescape" if codec == "utf-8" else "strict")
    except UnicodeDecodeError:
        raise text.binary(path) from None
    edited = replaced(path, content, args.old, args.new, context.redactor).encode(codec, "surrogateescape")
    # Removing text can bring a NUL into the file's head, and then the card could show no diff.
    if text.encoding(edited) != codec:
        raise text.binary(path)
    return edited


TOOL = Edit()
