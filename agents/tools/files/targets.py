"""Validates an agent's path argument and resolves it to the real path that policy judges."""

import os
import posixpath
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from agents.confine import floor, paths, tracking
from agents.confine.suspects import Suspects
from agents.policy.touches import Effect, Touch
from agents.tools.base import Context

MAX_CONTENT_LENGTH = 200_000


def _without_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("must not hold a NUL character")
    return value


def _with_possible_names(path: str) -> str:
    if max(map(len, path.encode().split(b"/"))) > paths.MAX_NAME_LENGTH:
        raise ValueError(f"must not hold a name of more than {paths.MAX_NAME_LENGTH} bytes")
    return path


def _naming_a_file(path: str) -> str:
    if path.endswith("/"):
        raise ValueError("must end with the name of the file")
    return path


_NO_NUL = AfterValidator(_without_nul)
_POSSIBLE_NAMES = AfterValidator(_with_possible_names)
PathText = Annotated[str, Field(min_length=1, max_length=paths.MAX_PATH_LENGTH), _NO_NUL, _POSSIBLE_NAMES]
FileText = Annotated[PathText, AfterValidator(_naming_a_file)]
# Here the empty path stands for the workspace.
FolderText = Annotated[str, Field(max_length=paths.MAX_PATH_LENGTH), _NO_NUL, _POSSIBLE_NAMES]
Content = Annotated[str, Field(max_length=MAX_CONTENT_LENGTH), _NO_NUL]


def suspects(context: Context) -> Suspects:
    return Suspects(context.workspace, context.seat_folder)


def target_touch(tool: str, path: str, effect: Effect, context: Context, *, new: bool = False) -> Touch:
    """The touch of whatever the path leads to. With `new`, the caller must still check what the file will hold."""
    return _touch(tool, path, paths.locate(context.workspace, path), effect, context, new)


def link_touch(tool: str, path: str, context: Context, *, new: bool = False) -> Touch:
    """The touch of changing the named thing, even if it is a link."""
    return _touch(tool, path, paths.locate_itself(context.workspace, path), Effect.CHANGE, context, new)


def browsed(tool: str, path: str, context: Context) -> Touch:
    """The touch of listing or searching from the path down."""
    real = paths.locate(context.workspace, path)
    if not os.path.isdir(context.workspace / real):
        return unless_hidden(_touch(tool, path, real, Effect.READ, context), context)
    cleared = floor.is_credential(f"{real}/") and tracking.has_tracked_files(context.workspace, real)
    touch = floor.folder_touch(tool, real, Effect.READ, aliases=_aliases(path, real, context), cleared=cleared)
    return unless_hidden(touch, context)


def unless_hidden(touch: Touch, context: Context) -> Touch:
    """What a rule keeps from being read is out of every file tool's reach, since any answer would tell of it."""
    if context.hidden and not touch.never and any(map(context.hidden, (touch.target, *touch.aliases))):
        return replace(touch, never=f"A rule denies reading {touch.target}, so no file tool may use it.")
    return touch


def _touch(tool: str, asked: str, real: str, effect: Effect, context: Context, new: bool = False) -> Touch:
    cleared = floor.is_credential(real) and (
        suspects(context).is_ordinary(real) or (new and suspects(context).may_create(real))
    )
    source = effect is Effect.CHANGE and tracking.is_source(context.workspace, real)
    return floor.touch(tool, real, effect, aliases=_aliases(asked, real, context), cleared=cleared, source=source)


def _aliases(asked: str, real: str, context: Context) -> tuple[str, ...]:
    """The name that the agent used, if it is another one within the workspace."""
    if asked == real:
        return ()
    spelled = posixpath.normpath(asked).removeprefix(f"{context.workspace}/")
    return (spelled,) if spelled != real and spelled.split("/")[0] not in ("", "..") else ()
