"""The `files.create` tool, which creates a text file and never overwrites one."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from agents.confine import entries
from agents.confine.journal import Change
from agents.policy.touches import Effect, Touch
from agents.tools.base import Arguments, Context
from agents.tools.files import diffs, targets, writing
from agents.tools.preview import Preview
from vault.redactor import masks

HOLDS_MASK = "The new file holds a mask, which may take the place of a real value."


class CreateArguments(Arguments):
    path: targets.FileText = Field(description="Where to create the file. Missing folders are made.")
    text: targets.Content = Field(description="The whole content, written as UTF-8.")


class Create(writing.WritingTool[CreateArguments]):
    name = "files.create"
    verb = "create"
    description = "Create a new text file in the workspace. To change an existing one, use files.edit."
    arguments = CreateArguments
    additive = True

    def touches(self, args: CreateArguments, context: Context) -> Sequence[Touch]:
        touch = targets.target_touch(self.name, args.path, Effect.CHANGE, context, new=True)
        # An agent rewrites a file by deleting it and creating it again from what it read, masks included.
        if masks(args.text) and not touch.always_ask:
            return [replace(touch, scope="", always_ask=HOLDS_MASK)]
        return [touch]

    def plan(self, args: CreateArguments, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        path, data = touches[0].target, args.text.encode()
        writing.require_vacant(context.workspace, path)
        return [Change(context.workspace, path, None, entries.file(data, writing.FILE_MODE), data)]

    def preview(self, args: CreateArguments, planned: Sequence[Change], context: Context) -> Preview:
        (change,) = planned
        shown = diffs.describe(change.path, None, change.after, b"", args.text.encode(), context.redactor)
        # On the card a mask that the agent copied looks just like one that hides a value.
        warnings = [f"The file will hold the text {mask}, not the value behind it." for mask in masks(args.text)[:1]]
        return Preview(f"create {change.path}", tuple(warnings), files=(shown,))


TOOL = Create()
