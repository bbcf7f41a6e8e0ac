"""The `files.delete` tool, which deletes one file, or one link without its target. A copy is kept for undo."""

from collections.abc import Sequence

from pydantic import Field

from agents.confine.journal import Change
from agents.policy.touches import Touch
from agents.tools.base import Arguments, Context
from agents.tools.files import diffs, targets, writing
from agents.tools.preview import Preview


class DeleteArguments(Arguments):
    path: targets.PathText = Field(description="The file to delete.")


class Delete(writing.WritingTool[DeleteArguments]):
    name = "files.delete"
    verb = "delete"
    description = "Delete one file in the workspace. For a folder, use a command."
    arguments = DeleteArguments

    def touches(self, args: DeleteArguments, context: Context) -> Sequence[Touch]:
        return [targets.link_touch(self.name, args.path, context)]

    def plan(self, args: DeleteArguments, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        path = touches[0].target
        return [Change(context.workspace, path, writing.existing(context.workspace, path), None)]

    def preview(self, args: DeleteArguments, planned: Sequence[Change], context: Context) -> Preview:
        (change,) = planned
        shown = diffs.describe(change.path, change.before, None, writing.old_bytes(change), b"", context.redactor)
        return Preview(f"delete {change.path}", files=(shown,))


TOOL = Delete()
