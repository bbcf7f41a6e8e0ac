"""The `files.move` tool, which moves one file or link to a path that does not exist yet.

Deny and ask rules on reading, deleting and creating also apply to a move.
"""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from agents.confine import floor
from agents.confine.autorun import AutorunPaths
from agents.confine.journal import Change, Stored
from agents.policy.touches import Effect, Touch
from agents.tools.base import Arguments, Context
from agents.tools.files import diffs, targets, writing
from agents.tools.preview import FileChange, Preview


class MoveArguments(Arguments):
    path: targets.PathText = Field(description="The file to move.")
    to: targets.FileText = Field(description="Its new path, with the file's name. Missing folders are made.")


class Move(writing.WritingTool[MoveArguments]):
    name = "files.move"
    verb = "move"
    description = "Move or rename one file in the workspace, never over another. For a folder, use a command."
    arguments = MoveArguments

    def touches(self, args: MoveArguments, context: Context) -> Sequence[Touch]:
        source = targets.link_touch(self.name, args.path, context)
        target = targets.link_touch(self.name, args.to, context, new=True)
        # As reads, these need no allowance of their own, yet a deny or ask rule on any of the three tools holds.
        implied = [("files.read", source), ("files.delete", source), ("files.create", target)]
        return [source, target, *(replace(t, tool=tool, effect=Effect.READ, always_ask="") for tool, t in implied)]

    def plan(self, args: MoveArguments, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        root, source, target = context.workspace, touches[0].target, touches[1].target
        entry = writing.existing(root, source)
        writing.require_vacant(root, target)
        return [Change(root, target, None, entry, Stored(root, source)), Change(root, source, entry, None)]

    def preview(self, args: MoveArguments, planned: Sequence[Change], context: Context) -> Preview:
        arrival, departure = planned
        files = [FileChange(departure.path, "moved", note=f"to {arrival.path}")]
        if AutorunPaths(arrival.root).marked(floor.touch(self.name, arrival.path, Effect.CHANGE)).always_ask:
            content = writing.old_bytes(departure)
            files.append(diffs.describe(arrival.path, None, arrival.after, b"", content, context.redactor))
        return Preview(f"move {departure.path} to {arrival.path}", files=tuple(files))


TOOL = Move()
