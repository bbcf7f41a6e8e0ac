"""Settles the draft of a built-in run that ends: a child's lands in its parent's, and any other is submitted.

However a run ends, work that it has not landed waits for the operator's review.
"""

import threading
from textwrap import shorten

from django.db import connection

from agents.confine.draft import revisions
from agents.confine.draft.store import Store
from agents.core.principal import Principal
from agents.crews import conversations, states
from agents.crews.models import Conversation, Message, Role
from agents.drafts import lifecycle, live, opening
from agents.drafts.models import Draft, DraftStatus, root_folder
from agents.drafts.tools.submit import MAX_SUMMARY_LENGTH, Submit
from agents.errors import Conflict
from agents.gate import admission
from agents.gate.admission import Call
from agents.models import Action
from agents.states import Actor, Status
from audit.events import EventName
from audit.transaction import transactional

MAX_HANDED_BACK = 3
MAX_TITLE_LENGTH = 100
HANDED_BACK = "Your changes are not in your parent's draft yet."

_settling = threading.Lock()


def final_reply(conversation: Conversation) -> Message | None:
    """The model's reply, if that is the last message and so calls no tool."""
    last = conversation.messages.exclude(role=Role.NOTE).defer("native").latest("id")
    return last if last.role == Role.MODEL else None


def finish(conversation: Conversation, principal: Principal, reply: Message) -> bool:
    """End the run with its reply, or hand its draft back to it. False while it must wait for the landing."""
    draft, problem = opening.current(principal.run), ""
    if draft and not principal.run.read_only:
        if draft.parent_id:
            # As an action, it reaches the process in which drafts live, and a crash does not repeat it.
            call = Call(Submit.name, {"title": _title(conversation)}, f"finish:{reply.id}:{conversation.run_id}")
            action = admission.submit(principal, call)
            if not action.finished:
                return False
            problem = action.error["message"] if action.error and action.status != Status.DENIED else ""
        elif draft.status == DraftStatus.LANDED or not draft.submitted:
            _submit_if_changed(draft, conversation, reply.text or "")
    _conclude(conversation.run_id, reply, problem)
    return True


def report(child: Conversation) -> str:
    """What the parent is told of the draft of a child that has ended."""
    draft = None if child.run.read_only else Draft.objects.filter(run=child.run_id).order_by("-id").first()
    if draft is None:
        return ""
    if draft.parent_id is None:
        return "It worked in a draft of its own. What it changed waits for the operator's review."
    submitted = list(Action.objects.filter(run=child.run_id, tool=Submit.name).order_by("id"))
    results = [action.result for action in submitted if action.result]
    lines = []
    if landed := dict.fromkeys(path for result in results for path in result["landed"]):
        lines.append(f"Its changes to these files are now in your draft: {', '.join(landed)}.")
    if draft.status != DraftStatus.LANDED:
        lines.append(f"Any other changes of its own did not land. The operator has them in the draft {draft.id}.")
        if submitted and (error := submitted[-1].error):
            lines.append(f"It was told: {error['message']}")
    elif results and results[-1]["not_landed"]:
        lines.append(f"These are ignored or generated, and do not land: {', '.join(results[-1]['not_landed'])}.")
    return "\n".join(lines)


def sweep() -> None:
    if not root_folder().exists():
        return
    if running := {each.id: each for each in live.listed() if each.running and not each.shells}:
        children = Draft.objects.filter(id__in=running, parent__isnull=False, run__ended__isnull=False)
        for draft_id in children.values_list("id", flat=True):
            running[draft_id].stop()
    if _unsettled() and _settling.acquire(blocking=False):
        # Reading a large draft would hold up the rest of the sweep.
        threading.Thread(target=_settle_apart, name="draft", daemon=True).start()


def _unsettled() -> list[Draft]:
    unsubmitted = lifecycle.listed().filter(status=DraftStatus.OPEN.value, submitted=None)
    return list(unsubmitted.filter(run__built_in=True, run__ended__isnull=False))


def _settle_apart() -> None:
    try:
        for draft in _unsettled():
            if (found := conversations.find(draft.run_id or "")) and found[0].run.ended:
                _settle(draft, found[0])
    finally:
        connection.close()
        _settling.release()


def _settle(draft: Draft, conversation: Conversation) -> None:
    if conversation.run.read_only:
        summary = "discard the draft of a read-only run"
        if lifecycle.set_status(draft, DraftStatus.DISCARDED, EventName.DRAFT_DISCARDED, Actor.CONSOLE, summary):
            live.stop(draft)
            Store(draft.folder).remove()
        return
    cause = conversation.error["message"] if conversation.error else ""
    said = conversation.output or f"The run {states.ending(conversation)} before it was done. {cause}".strip()
    if not _submit_if_changed(draft, conversation, said):
        # A draft that has landed stays with its run for a week, and opens again if the run writes to it.
        summary = "close an unchanged draft"
        lifecycle.set_status(draft, DraftStatus.LANDED, EventName.DRAFT_LANDED, Actor.CONSOLE, summary)


def _submit_if_changed(draft: Draft, conversation: Conversation, summary: str) -> bool:
    try:
        frozen = revisions.freeze(Store(draft.folder))
        # Files that cannot land may still be what was asked for, unless the operator has seen them in a review.
        has_work = not frozen.revision.is_empty or bool(not draft.submitted and (frozen.ignored or frozen.left))
    except Conflict:
        has_work = True
    if has_work:
        lifecycle.reopen(draft, Actor.CONSOLE)
        lifecycle.submit(draft, draft.title or _title(conversation), summary[:MAX_SUMMARY_LENGTH], Actor.CONSOLE)
    return has_work


@transactional
def _conclude(run_id: str, reply: Message, problem: str) -> None:
    conversation = conversations.get(run_id)
    if conversation.run.ended or conversation.inbox or final_reply(conversation) != reply:
        return
    told = conversation.messages.filter(role=Role.CONSOLE).values_list("text", flat=True) if problem else ()
    if problem and sum(str(text).startswith(HANDED_BACK) for text in told) < MAX_HANDED_BACK:
        conversations.add(run_id, Role.CONSOLE, f"{HANDED_BACK} {problem} When you have dealt with that, reply again.")
    else:
        conversations.succeed(conversation, reply.text or "")


def _title(conversation: Conversation) -> str:
    first_line = conversation.task.replace("\0", "").strip().partition("\n")[0]
    return shorten(first_line, MAX_TITLE_LENGTH, placeholder="…") or "…"
