"""Builds the touches for the paths and globs in a host's call.

A path outside the workspace counts as a fetch or a send, so by default it needs approval. The floor applies there too.
"""

import posixpath
import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from agents.advice.file_facts import FileFacts, Seen
from agents.confine import floor, tracking
from agents.confine.suspects import Suspects
from agents.errors import Refused
from agents.policy.touches import Effect, Touch
from agents.tools.base import Context

MAX_GLOB_LENGTH = 1000
MAX_ALTERNATIVES = 1000
PRIVATE = "This names Seatwarden's own data or commands, or the keyring. Only the operator may use those."

_KEYRINGS = ("/.local/share/keyrings/", "/.local/share/kwalletd/", "/library/keychains/")
# Where a host keeps the plans and notes that it writes as Markdown. Unlike its settings, they run nothing.
_HOST_NOTES = ("/.claude/plans/", "/.claude/projects/", "/.gemini/tmp/")
_WILDCARD = re.compile(r"[*?[{]")
_CHOICES = re.compile(r"\{([^{}]*)\}")
_SPACES = re.compile(r"[\s\ufeff]+")


def touch(
    tool: str, asked: str, seen: Seen, effect: Effect, sight: FileFacts, by_command: bool = False, cleared: bool = False
) -> Touch:
    """With `cleared`, a credential file's name does not count against the path, if it lies in the workspace."""
    target = sight.relative(seen.real)
    spelled = sight.relative(posixpath.normpath(sight.absolute(asked)))
    # A workspace is often reached through a link, and the way there says nothing about the file.
    is_alias = spelled != target and not spelled.startswith(("/", "~"))
    is_inside = not target.startswith(("/", "~"))
    source = sight.local and is_inside and effect is Effect.CHANGE and tracking.is_source(Path(sight.root), target)
    found = floor.touch(
        tool,
        target,
        effect,
        aliases=(spelled,) if is_alias else (),
        by_command=by_command and not floor.is_credential(target),
        cleared=cleared and is_inside,
        source=source,
    )
    if sight.is_private(seen.real) or any(keyring in f"{seen.real}/".casefold() for keyring in _KEYRINGS):
        return replace(found, scope="", never=PRIVATE)
    return _outside(found, seen) if target.startswith("/") else found


def suspects(sight: FileFacts, context: Context) -> Suspects:
    return Suspects(Path(sight.root), context.seat_folder, advised=True)


def is_ordinary(real: str, sight: FileFacts, context: Context) -> bool:
    """Whether a file with a suspect name is an ordinary one. Only on its own disk can the console tell."""
    target = sight.relative(real)
    return _is_suspect_here(target, sight) and suspects(sight, context).is_ordinary(target)


def may_create(real: str, sight: FileFacts, context: Context) -> bool:
    target = sight.relative(real)
    return _is_suspect_here(target, sight) and suspects(sight, context).may_create(target)


def _is_suspect_here(target: str, sight: FileFacts) -> bool:
    # The path is the hook's word, and must not lead the console out of the workspace.
    is_inside = not target.startswith(("/", "~")) and ".." not in target.split("/") and "\0" not in target
    return sight.local and is_inside and floor.is_credential(target)


def by_text(path: str) -> str:
    """As a host's file tools read it: `name/..` is dropped even where the name is a link, and a tilde is a name."""
    path = posixpath.normpath(path)
    return f"./{path}" if path.startswith("~") else path


def start_of(glob: str) -> str:
    """The folder in which a glob begins to match, which need not be under the one that it was given."""
    return posixpath.dirname(_WILDCARD.split(glob, maxsplit=1)[0])


def alternatives(glob: str) -> list[str]:
    """Each plain glob that a host may take this one for. Claude Code splits it at spaces and commas."""
    if len(glob) > MAX_GLOB_LENGTH:
        raise Refused("bad_glob", f"A glob is at most {MAX_GLOB_LENGTH:,} characters. Shorten it.")
    found: dict[str, None] = {}
    waiting = [glob, *_SPACES.split(glob)]
    for _ in range(MAX_ALTERNATIVES):
        each = waiting.pop()
        if choices := _CHOICES.search(each):
            waiting += (each[: choices.start()] + one + each[choices.end() :] for one in choices[1].split(","))
        else:
            found |= dict.fromkeys([each, *each.split(",")])
        if not waiting:
            return [each.replace("\\", "") for each in found if each and not each.startswith("!")]
    raise Refused("bad_glob", "The glob has too many alternatives to judge. Split the search up.")


def credential_sought(glob: str) -> str:
    """A credential file that the glob singles out, if there is one. One that fits any name singles out none."""
    for each in alternatives(glob):
        name = each.rpartition("/")[2]
        if floor.is_credential(each.rstrip("*")):
            return each.rstrip("*")
        if fnmatchcase(".env", name) and not fnmatchcase("a.txt", name):
            return ".env"
    return ""


def _outside(found: Touch, seen: Seen) -> Touch:
    """No preset allows reading from outside or acting there, and a grant covers one folder."""
    if seen.real.endswith(".md") and any(folder in seen.real for folder in _HOST_NOTES):
        found = replace(found, always_ask="")
    folder = seen.real if seen.kind == "folder" else posixpath.dirname(seen.real)
    verb, effect = ("write", Effect.SEND) if found.effect is Effect.CHANGE else ("read", Effect.FETCH)
    scope = "" if found.never or found.always_ask else f"{verb}:{folder}"
    return replace(found, effect=effect, scope=scope, outward=effect is Effect.SEND)
