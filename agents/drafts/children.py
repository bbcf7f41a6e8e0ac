"""Lands the draft of a child run in its parent's draft, or hands a conflict back to the child.

Nothing here reaches the workspace. Work that does not land stays in the child's draft.
"""

from agents.confine.draft import revisions
from agents.confine.draft.store import Store
from agents.confine.paths import printable
from agents.drafts import landings, lifecycle, live, transfers
from agents.drafts.landings import Landing
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict, Failed
from agents.states import Actor, Status
from agents.tools.base import Json
from audit.events import EventName

MAX_NAMED = 50


def land_in_parent(draft: Draft) -> Json:
    """Returns what landed and what never does. Raises `Failed` if the parent's draft is left as it was."""
    assert draft.parent
    if draft.parent.status == DraftStatus.DISCARDED:
        raise Failed("discarded", "The operator has discarded the parent's draft, so nothing can land in it.")
    try:
        # No sibling lands between a conflict and the merge that hands it back.
        with live.files_of(draft.parent):
            return _land(draft)
    except Conflict as problem:
        raise Failed(problem.code, problem.message) from problem


def _land(draft: Draft) -> Json:
    frozen = revisions.freeze(Store(draft.folder))
    if frozen.revision.is_empty:
        lifecycle.set_status(draft, DraftStatus.LANDED, EventName.DRAFT_LANDED, Actor.SEAT, "close an unchanged draft")
    else:
        try:
            action = landings.land(draft, Landing(frozen.revision.digest), Actor.SEAT)
        except Conflict as problem:
            if problem.code != "conflict":
                raise
            raise _handed_back(draft) from problem
        if action.status != Status.SUCCEEDED:
            raise Failed("not_landed", f"Nothing landed in the parent's draft. {action.decision['reason']}")
    left = sorted({*frozen.folders, *frozen.ignored, *frozen.left})
    return {"landed": _names(list(frozen.revision.files)), "not_landed": _names(left)}


def _handed_back(draft: Draft) -> Failed:
    merged = transfers.update(draft, Actor.CONSOLE)
    message = "Nothing landed, since the parent's draft has conflicting changes. They are now merged into yours."
    if merged.marked or not merged.kept:
        message += f" Resolve the conflict markers in {', '.join(_names(merged.marked)) or 'your files'}."
    if merged.kept:
        message += f" Your versions of {', '.join(_names(merged.kept))} were kept, and will replace the parent's."
    return Failed("conflict", message)


def _names(paths: list[str]) -> list[str]:
    rest = [f"and {len(paths) - MAX_NAMED:,} more"] if len(paths) > MAX_NAMED else []
    return [*map(printable, paths[:MAX_NAMED]), *rest]
