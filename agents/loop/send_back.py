"""Sends a draft back to its agent, with the operator's comments or with a conflict to resolve.

A built-in run or a launched program gets them as a message, and goes on if it had finished. Any other agent gets them
with its next result. Comments that could not be sent are kept.
"""

import threading
from collections.abc import Sequence

from agents.core import runs
from agents.crews import conversations
from agents.drafts import comments, landings, lifecycle, transfers
from agents.drafts.models import Comment, Draft
from agents.errors import Conflict, Invalid
from agents.fleet import control
from agents.loop import controls
from agents.states import Actor, SeatStatus
from audit.transaction import transactional

# Keeps two requests from sending the same comments.
_sending = threading.Lock()


def send_back(draft: Draft, more: Sequence[Comment] = ()) -> list[Comment]:
    """Send the draft's unsent comments and these, and return them all."""
    run, is_launched = _built_in_run(draft), bool(draft.run and runs.is_launched(draft.run))
    with _sending:
        sent = [*comments.unsent(draft), *more]
        if not sent:
            raise Invalid("nothing_to_send", "message: say what the agent should do, or comment on a line first.")
        comments.require_room(sent)
        if is_launched:
            control.say(draft, comments.message(sent))
        _record(draft, sent, run, delivered=bool(run) or is_launched)
    return sent


def hand_back_conflict(draft: Draft, more: Sequence[Comment] = ()) -> list[Comment]:
    """Merge the workspace into the draft, and ask the agent to resolve what conflicts."""
    _built_in_run(draft)
    updated = transfers.update(draft)
    conflicts = [*updated.marked, *updated.kept][: transfers.MAX_NAMED]
    notice = "The workspace's latest changes have been merged into your draft."
    notice += f" Resolve the conflicts in {', '.join(conflicts)}." if conflicts else ""
    notice += " Make sure that no conflict markers remain, and that the result works."
    return send_back(draft, [comments.on_draft(draft, notice), *more])


@transactional
def _record(draft: Draft, sent: Sequence[Comment], run: str, *, delivered: bool) -> None:
    """In one commit, since a run that goes on may submit the draft again at once."""
    if run:
        controls.say(run, comments.message(sent))
    lifecycle.reopen(draft, Actor.OPERATOR)
    comments.mark_sent(draft, sent, delivered=delivered)


def _built_in_run(draft: Draft) -> str:
    """Its id, or "" for an outside agent. Raises `Conflict` if no agent could take the draft up."""
    landings.require_kept(draft)
    if draft.seat.status == SeatStatus.RETIRED or draft.run is None:
        raise Conflict("no_agent", "The draft's seat is retired or its run deleted. Land it, export it or discard it.")
    if not draft.run.built_in:
        return ""
    if draft.run.ended:
        conversations.require_active(draft.seat)
    return draft.run.id
