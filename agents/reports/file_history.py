"""A file's history across seats, read from the audit: who changed it or asked to, and who approved."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from agents.errors import Invalid
from agents.models import Seat
from agents.states import Actor, Status
from audit import paths, stories
from audit.events import EventName
from audit.query import Query, marked
from audit.search import Matches
from audit.stories import Story, field

MAX_PATH_LENGTH = 4096
MAX_PATHS_LISTED = 20


@dataclass(frozen=True)
class HistoryEntry:
    seq: int
    time: datetime
    action: str
    seat: str
    # Where the seat works now. Empty for a seat on a runner, or one that is gone.
    workspace: str
    tool: str
    summary: str
    status: str
    # The paths that matched, as the seat named them, and how many more did.
    paths: list[str]
    more_paths: int
    # Whether the file in the workspace was changed, even if that was later undone.
    applied: bool
    undone: bool
    effect: str
    decision: str
    answered: datetime | None
    note: str
    altered: bool


@dataclass(frozen=True)
class History:
    items: list[HistoryEntry]
    next: str | None


def of(path: str, cursor: str = "") -> History:
    """Newest first. A relative path is that name in any workspace, and an absolute one is that very file or folder."""
    path = posixpath.normpath(posixpath.expanduser(path.replace("\0", "")))
    if path in (".", "/") or len(path) > MAX_PATH_LENGTH:
        raise Invalid("bad_path", "path: name a file or a folder, such as src/app.py.")
    workspaces = {seat.name: str(seat.workspace) for seat in Seat.objects.all() if not seat.runner}
    names = {seat: _inside(path, workspace) for seat, workspace in workspaces.items()}
    before, top = map(int, cursor.split("-")) if cursor else (None, None)
    page = stories.page([Matches(query) for query in _queries(path, names)], before=before, top=top)
    changes = [
        _change(story, {path, names.get(story.match["seat"]) or path}, workspaces.get(story.match["seat"], ""))
        for story in page.stories
    ]
    return History(changes, f"{page.next}-{page.top}" if page.next else None)


def _inside(path: str, workspace: str) -> str:
    return path.removeprefix(f"{workspace}/") if path.startswith(f"{workspace}/") else ""


def _queries(path: str, names: dict[str, str]) -> list[Query]:
    seats = defaultdict(list)
    for seat, name in names.items():
        seats[name].append(seat)
    within = [Query(filters=(marked("write", name), marked("seat", *each))) for name, each in seats.items() if name]
    return [Query(filters=(marked("write", path),)), *within]


def _change(story: Story, wanted: set[str], workspace: str) -> HistoryEntry:
    places = set(map(paths.comparable, wanted))
    kinds: dict[str, str] = {}
    still_named = False
    for event in story.events:
        written = [named for named in paths.named_by(event["tool"] or "", event["payload"]) if named.writes]
        ours = [named for named in written if not places.isdisjoint(paths.with_folders(named.path))]
        kinds |= {named.path: named.kind or kinds.get(named.path, "") for named in ours}
        # The operator may have edited the action, so that it went to another file.
        still_named = bool(ours) if written and not str(event["event"]).startswith("undo.") else still_named
    elsewhere = _elsewhere(story) if still_named else "not changed: the action was edited"
    applied = story.status == Status.SUCCEEDED and not elsewhere
    kind = "changed" if len(set(kinds.values())) != 1 else next(iter(kinds.values()))
    when, answer = story.ending or story.match, story.answer
    return HistoryEntry(
        seq=when["seq"],
        time=datetime.fromisoformat(when["time"]),
        action=when["action"] or "",
        seat=when["seat"] or "",
        workspace=workspace,
        tool=story.match["tool"] or "",
        summary=story.summary,
        status=story.status,
        paths=list(kinds)[:MAX_PATHS_LISTED],
        more_paths=max(len(kinds) - MAX_PATHS_LISTED, 0),
        applied=applied,
        undone=story.undone,
        effect=_effect(story, kind if kind in ("created", "deleted", "moved", "moved away") else "changed", elsewhere),
        decision=story.decision,
        answered=datetime.fromisoformat(answer["time"]) if answer and answer["actor"] == Actor.OPERATOR else None,
        note=str(field(answer, "note") or ""),
        altered=any(event["altered"] for event in story.events),
    )


def _elsewhere(story: Story) -> str:
    """Why an action that succeeded has left the workspace's file as it was, if it has."""
    request, tool = story.last(EventName.ACTION_REQUESTED), story.match["tool"] or ""
    if tool.startswith("files.") and story.summary.endswith(" in the draft"):
        return "changed in a draft only"
    if story.answer and story.answer["actor"] != Actor.OPERATOR:
        return "changed in the parent's draft only"
    if branch := field(request, "request", "branch"):
        return f"changed on the branch {branch} only"
    # A command's changes are applied only after they were judged, and a read-only seat's never are.
    if tool == "shell.run" and request and not story.last(EventName.ACTION_REHEARSED):
        return "not changed: the seat is read-only"
    return ""


def _effect(story: Story, kind: str, elsewhere: str) -> str:
    if story.status == Status.SUCCEEDED:
        return (elsewhere or kind) + (", then undone" if story.undone else "")
    if story.status in (Status.PENDING, Status.RUNNING):
        return "not yet changed"
    return "not known" if story.status in (Status.UNKNOWN, "settled", "") else "not changed"
