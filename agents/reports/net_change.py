"""Works out the net change of a run that wrote straight to its workspace, from the journals of its actions.

Each file appears once, as the run found it and as it left it, and a folder that a tool filled gets one line. Where
someone else changed a file too, the run's own steps are shown instead, so nobody else's work is put down to it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from agents.confine import floor, journal, tracking
from agents.confine.draft.walking import parents
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change, Stored
from agents.confine.paths import printable
from agents.core import runs, workspace_secrets
from agents.drafts.file_diffs import Compared, File, file_of
from agents.drafts.models import root_folder
from agents.errors import Conflict
from agents.models import Action, Run
from agents.policy import tool_folders
from agents.states import Undo
from agents.tools.base import Json
from agents.tools.files.commit_diffs import MAX_BYTES_COMPARED, MAX_DIFF_BYTES
from agents.tools.shell.grouping import FEW
from vault import store

STEP_BY_STEP = "shown step by step"


@dataclass
class _History:
    """What the run did to one path. `first` takes its first change back, and is None where there is no journal."""

    first: Change | None
    last: Entry | None = None
    actions: list[str] = field(default_factory=list)
    is_unbroken: bool = True
    by_commands_only: bool = True

    @property
    def is_void(self) -> bool:
        if self.first is None:
            return False
        sides = (self.first.after, self.last)
        return (self.is_unbroken and sides[0] == sides[1]) or all(not side or is_folder(side) for side in sides)


class NetChange:
    """That of the run and of those that it delegated to. What has been undone is left out."""

    def __init__(self, run: Run) -> None:
        if store.sealed():
            raise Conflict("sealed", "The vault is sealed, so no diff can be redacted. Run `seatwarden secret unlock`.")
        self._workspace, self._redactor = run.seat.workspace, workspace_secrets.for_seat(run.seat)
        self._previews: dict[str, dict[str, Json]] = {}
        self._histories: dict[str, _History] = {}
        # How many files were written in each folder that gets one line.
        self.folders: Counter[str] = Counter()
        changing = Action.objects.filter(run__in=runs.crew(run.id)).exclude(undo__in=(Undo.NONE, Undo.DONE))
        for action in changing.only("id", "rehearsed").order_by("updated"):
            self._follow(action)
        self._histories = {path: history for path, history in self._histories.items() if not history.is_void}
        self._fold_generated()

    def files(self) -> Iterator[File]:
        room = MAX_BYTES_COMPARED
        for path in sorted(self._histories):
            found = self._compare(path, room)
            room -= len(found.old or b"") + len(found.new or b"")
            yield found.file

    def compared(self, is_wanted: Callable[[str], bool]) -> Compared | None:
        path = next((path for path in self._histories if is_wanted(printable(path))), None)
        return None if path is None else self._compare(path, MAX_BYTES_COMPARED)

    def _follow(self, action: Action) -> None:
        try:
            reversal = journal.load(action.folder).reversal
        except Conflict:
            # It is on a runner, or was dropped to make room.
            for path in self._preview(action.id):
                self._step(path, None, action).is_unbroken = False
            return
        drafts = f"{root_folder()}/"
        for back in reversal:
            if not (path := f"{back.root}/{back.path}").startswith(drafts):
                history = self._step(path.removeprefix(f"{self._workspace}/"), back, action)
                history.is_unbroken &= len(history.actions) == 1 or history.last == back.after
                history.last = back.before

    def _step(self, path: str, back: Change | None, action: Action) -> _History:
        history = self._histories.setdefault(path, _History(back))
        history.actions.append(action.id)
        history.by_commands_only &= action.rehearsed
        return history

    def _fold_generated(self) -> None:
        bulk = defaultdict(list)
        for path, history in self._histories.items():
            if history.by_commands_only and history.first and (folder := self._generated_folder(path)):
                bulk[folder].append(path)
        for folder, paths in bulk.items():
            if len(paths) > FEW or folder.endswith(".git"):
                for path in (path for path in paths if not floor.is_autorun(path)):
                    self.folders[printable(folder)] += 1
                    del self._histories[path]

    def _generated_folder(self, path: str) -> str:
        folder = tool_folders.skipped_folder(path)
        if path.startswith("/"):
            return folder
        ignored = [each for each in parents(path) if each in self._ignored]
        return ignored[-1] if ignored else "" if folder and tracking.is_source(self._workspace, path) else folder

    @cached_property
    def _ignored(self) -> set[str]:
        return {name.removeprefix("./") for name in tracking.ignored_below(self._workspace, ".")}

    def _compare(self, path: str, room: int) -> Compared:
        history = self._histories[path]
        first, last = history.first, history.last
        # Only the cards know which of these held a secret.
        if first and history.is_unbroken and not floor.is_credential(path):
            with suppress(OSError):
                fits = sum(side.size for side in (first.after, last) if side) <= min(room, 2 * MAX_DIFF_BYTES)
                old, new = (b"".join(first.new_blocks()), _bytes_left(first, last)) if fits else (None, None)
                file = file_of(path, (first.after, old), (last, new), self._redactor)
                return Compared(file, old, new, self._redactor)
        return Compared(self._steps(printable(path), history), None, None, self._redactor)

    def _steps(self, path: str, history: _History) -> File:
        steps = [step for action in history.actions if (step := self._preview(action).get(path))]
        diff = "".join(step["diff"] for step in steps)
        kinds = [step["kind"] for step in steps] or ["changed"]
        kind = "created" if kinds[0] == "created" and kinds[-1] != "deleted" else kinds[-1]
        note = "; ".join(filter(None, [STEP_BY_STEP if diff else "", *dict.fromkeys(step["note"] for step in steps)]))
        added, removed = (diff.count(f"\n{sign}") for sign in "+-")
        return File(path, kind, diff, note or "contents not shown", added, removed, version="")

    def _preview(self, action_id: str) -> dict[str, Json]:
        if action_id not in self._previews:
            preview = Action.objects.filter(id=action_id).values_list("preview", flat=True).first() or {}
            self._previews[action_id] = {file["path"]: file for file in preview.get("files", ())}
        return self._previews[action_id]


def _bytes_left(change: Change, entry: Entry | None) -> bytes:
    """No journal keeps what was written, so it is read from the workspace. Raises `OSError` if it has changed since."""
    if entry is None or entry.type is not Type.FILE:
        return b""
    data = b"".join(Stored(change.root, change.path).blocks(entry.size))
    if sha256(data).hexdigest() != entry.content:
        raise FileNotFoundError(change.path)
    return data
