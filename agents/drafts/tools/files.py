"""The file tools as they work in a draft.

A call is judged by its path as written, and again by the real path once the draft is open. The floor and the rules on
changes apply when the draft lands, so here only rules on reading can refuse. Nothing outside the draft is opened.
"""

import os
import posixpath
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agents.confine import entries, file_steps, locks, paths
from agents.drafts import live, opening
from agents.errors import Failed, Refused
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch
from agents.tools.base import Context, Outcome, Resolution, Tool
from agents.tools.files import targets, writing
from agents.tools.preview import Preview, display_path

LANE = "draft"
MAX_LINKS = 40
# These take a link at the end of a path for itself.
_ON_LINKS = ("files.move", "files.delete")


class InDraft(Tool[Any]):
    lane = LANE
    open_world = False

    def __init__(self, tool: Tool[Any]) -> None:
        self._tool = tool
        self.name, self.description, self.arguments = tool.name, tool.description, tool.arguments
        self.read_only, self.always_writes, self.additive = tool.read_only, tool.always_writes, tool.additive
        self._effect = Effect.READ if tool.read_only else Effect.CHANGE

    def resolve(self, args: Any, context: Context) -> Resolution:
        named = [_relative(posixpath.normpath(path), path, context.workspace) for path in _paths_in(args)]
        verb = self.name.removeprefix("files.")
        preview = Preview(f"{verb} {' to '.join(map(display_path, named))} in the draft")
        return Resolution(tuple(self._touch(path, context) for path in named), preview, record={"path": named[0]})

    def act(self, args: Any, resolution: Resolution, context: Context) -> Outcome:
        draft = opening.for_call(context, writes=not self.read_only)
        with live.of(draft).sandbox(draft, context.reach) as sandbox, sandbox.files() as root:
            follow = self.name not in _ON_LINKS
            real = (locate(root, context.workspace, path, follow=follow) for path in _paths_in(args))
            touches = tuple(self._touch(path, context) for path in real)
            for touch in set(touches) - set(resolution.touches):
                if not context.permits(touch):
                    raise Refused("denied", f"The path leads to {touch.target}, which a rule denies reading.")
            inside = replace(context, workspace=root)
            if isinstance(self._tool, writing.WritingTool):
                return _write(self._tool, args, touches, inside)
            return self._tool.act(args, replace(resolution, touches=touches), inside)

    def _touch(self, path: str, context: Context) -> Touch:
        touch = Touch(self.name, Kind.PATH, path, self._effect, WORKSPACE)
        # A read is left to policy, which names the rule.
        return touch if self.name == "files.read" else targets.unless_hidden(touch, context)


def locate(root: Path, workspace: Path, path: str, *, follow: bool = True) -> str:
    """The real path in the draft at `root`. Its links are read as a command would read them, at `workspace`."""
    names, found, links = posixpath.join(workspace, path).split("/")[::-1], "/", 0
    while names:
        name = names.pop()
        step = posixpath.normpath(posixpath.join(found, name))
        target = _link_at(root, step.removeprefix(f"{workspace}/")) if step.startswith(f"{workspace}/") else ""
        if not target or not (follow or any(names)):
            found = step
            continue
        if (links := links + 1) > MAX_LINKS:
            raise Failed("not_a_file", f"{path} leads through too many links.")
        names += target.split("/")[::-1]
        found = "/" if target.startswith("/") else found
    return _relative(found, path, workspace)


def _link_at(root: Path, path: str) -> str:
    parent, name = paths.split(path)
    try:
        folder = paths.open_folder(root, parent)
    except OSError:
        return ""
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return ""
    finally:
        os.close(folder)


def _relative(path: str, asked: str, workspace: Path) -> str:
    return paths.relative(workspace, posixpath.normpath(posixpath.join(workspace, path)), asked)


def _paths_in(args: Any) -> list[str]:
    return [getattr(args, name) for name in ("path", "to") if hasattr(args, name)]


def _write(tool: writing.WritingTool[Any], args: Any, touches: Sequence[Touch], context: Context) -> Outcome:
    """It keeps no journal: each file is replaced in one step, and the draft as a whole is what can be taken back."""
    scratch = f".seatwarden-{secrets.token_hex(8)}"
    try:
        with locks.writing([context.workspace]):
            planned = tool.plan(args, touches, context)
            file_steps.perform([*writing.new_folders(planned[0]), *planned], scratch)
    except OSError as error:
        with suppress(OSError):
            entries.remove(context.workspace, f"{paths.split(touches[-1].target)[0]}/{scratch}-0")
        raise paths.failure(touches[0].target, error) from error
    report = writing.report_of(planned)
    return Outcome(report, report)
