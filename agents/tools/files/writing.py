"""The base class and helpers of the tools that change files.

They never read a path that the floor forbids, and they make only the change that was judged.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agents.confine import changes, entries, floor, in_use, locks, paths
from agents.confine.autorun import AutorunPaths
from agents.confine.entries import Entry, Type
from agents.confine.journal import Change
from agents.errors import Failed
from agents.policy.touches import Touch
from agents.tools.base import A, Context, Json, Outcome, Resolution, Tool
from agents.tools.files import targets
from agents.tools.preview import Preview
from agents.tools.splice import Splice
from vault.envfile import MAX_BYTES
from vault.secretfiles import holds_no_secret

FILE_MODE = 0o644
FOLDER_MODE = 0o755
# A file that is removed or moved as a whole is shown on the card up to this many bytes.
MAX_SHOWN_BYTES = 1_000_000


class WritingTool(Tool[A]):
    always_writes = True
    open_world = False

    verb: str

    @abstractmethod
    def touches(self, args: A, context: Context) -> Sequence[Touch]:
        """What policy judges, found without reading a file that the floor hides."""

    @abstractmethod
    def plan(self, args: A, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        """The changes to files and links, first the one that the result describes. Raises `Failed` otherwise."""

    @abstractmethod
    def preview(self, args: A, planned: Sequence[Change], context: Context) -> Preview:
        """The plan as the operator sees it."""

    def splice(self, planned: Sequence[Change]) -> Splice | None:
        """The lines that the plan replaces, if it leaves the rest of the file to other edits."""
        return None

    def resolve(self, args: A, context: Context) -> Resolution:
        autorun = AutorunPaths(context.workspace)
        touches = tuple(autorun.marked(targets.unless_hidden(touch, context)) for touch in self.touches(args, context))
        path = touches[0].target
        unseen = Preview(f"{self.verb} {path}")
        if any(touch.never for touch in touches):
            return Resolution(touches, unseen, record={"path": path})
        try:
            planned = self._plan(args, touches, context)
            if _leaves_secret(planned[0]):
                refused = replace(touches[0], scope="", never=floor.WOULD_HOLD_SECRET.format(planned[0].path))
                return Resolution((refused, *touches[1:]), unseen, record={"path": path})
            preview = self.preview(args, planned, context)
            return Resolution(touches, preview, _state(planned), report_of(planned), splice=self.splice(planned))
        except Failed as failure:
            return Resolution(touches, unseen, record={"path": path}, failure=failure)

    def act(self, args: A, resolution: Resolution, context: Context) -> Outcome:
        with locks.writing([context.workspace]):
            planned = self._plan(args, resolution.touches, context)
            if _state(planned) != resolution.state:
                raise _changed(resolution.touches[0].target)
            changes.apply_under_lock(context.action_folder, [*new_folders(planned[0]), *planned])
        if after := planned[0].after:
            targets.suspects(context).note_written(planned[0].path, after.content)
        report = report_of(planned)
        return Outcome(report, report)

    def _plan(self, args: A, touches: Sequence[Touch], context: Context) -> Sequence[Change]:
        try:
            planned = self.plan(args, touches, context)
            in_use.require_free(planned)
        except in_use.InUse as error:
            raise error.failure from error
        except OSError as error:
            raise paths.failure(touches[0].target, error) from error
        return planned


def existing(root: Path, path: str) -> Entry:
    """The file or link at the path."""
    entry = entries.inspect(root, path)
    if entry is None:
        raise Failed("not_found", f"{path} does not exist. Use files.list to see what does.")
    if entry.type not in (Type.FILE, Type.LINK):
        raise Failed("not_a_file", f"{path} is not a regular file. Name one file, or use a command.")
    return entry


def require_vacant(root: Path, path: str) -> None:
    """Nothing is at the path, and nothing but folders on the way to it."""
    if entries.inspect(root, path):
        raise Failed("exists", f"{path} exists already, and is never overwritten. Edit it, or delete it first.")
    missing = _missing_folders(root, path)
    nearest = paths.split(missing[-1] if missing else path)[0]
    if not entries.is_folder(entries.inspect(root, nearest)):
        raise Failed("not_a_folder", f"{path} cannot be made, since {nearest} is not a folder.")


def old_bytes(change: Change, largest: int = MAX_SHOWN_BYTES) -> bytes | None:
    """The bytes that the change replaces, as `diffs.describe` takes them."""
    before = change.before
    if before is None or before.type is not Type.FILE:
        return b""
    if before.size > largest:
        return None
    try:
        data = b"".join(change.old_blocks())
    except OSError as error:
        raise paths.failure(change.path, error) from error
    # The card must show the very bytes that the approval is bound to.
    if entries.file(data, before.mode) != before:
        raise _changed(change.path)
    return data


def _leaves_secret(change: Change) -> bool:
    """Whether it would leave anything but plain settings under a credential file's name."""
    if change.after is None or not floor.is_credential(change.path):
        return False
    try:
        fits = change.after.type is Type.FILE and change.after.size <= MAX_BYTES
        return not (fits and holds_no_secret(change.path, b"".join(change.new_blocks())))
    except OSError as error:
        raise paths.failure(change.path, error) from error


def _changed(path: str) -> Failed:
    return Failed("changed", f"{path} has changed meanwhile, so nothing was written. Read it, then retry.")


def _missing_folders(root: Path, path: str) -> list[str]:
    missing = []
    while (path := paths.split(path)[0]) != "." and entries.inspect(root, path) is None:
        missing.append(path)
    return missing


def new_folders(change: Change) -> list[Change]:
    # They are no part of the approved state: it does not matter if another action has made them meanwhile.
    folder = Entry(Type.FOLDER, FOLDER_MODE)
    return [Change(change.root, path, None, folder) for path in _missing_folders(change.root, change.path)]


def _state(planned: Sequence[Change]) -> str:
    found = [(change.path, change.before and (change.before.mode, change.before.content)) for change in planned]
    return hashlib.sha256(ascii(found).encode()).hexdigest()


def report_of(planned: Sequence[Change]) -> Json:
    """Path, size and hash of the file as it is afterwards, or of a deleted one as it was."""
    first, *others = planned
    kind = "moved" if others else "changed" if first.before and first.after else "created" if first.after else "deleted"
    report = entries.audit_row(first.path, kind, first.after or first.before)
    return report | {"from": others[0].path} if others else report
