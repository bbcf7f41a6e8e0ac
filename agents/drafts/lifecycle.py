"""Finds drafts and changes their status. Each change commits together with its audit event."""

from django.db.models import QuerySet
from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.drafts.models import Draft, DraftStatus
from agents.errors import NotFound
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record


def listed() -> QuerySet[Draft]:
    return Draft.objects.select_related("seat")


def get(draft_id: str) -> Draft:
    draft = listed().filter(id=draft_id).first()
    if draft is None:
        raise NotFound("no_such_draft", "There is no such draft. See `seatwarden draft list`.")
    return draft


@transactional
def set_status(draft: Draft, status: DraftStatus, event: EventName, actor: Actor, summary: str) -> bool:
    """False if the draft no longer has the status that it had when it was read."""
    closed = None if status == DraftStatus.OPEN else timezone.now()
    if not Draft.objects.filter(id=draft.id, status=draft.status).update(status=status.value, closed=closed):
        return False
    draft.status, draft.closed = status.value, closed
    note(draft, event, actor, summary)
    return True


def reopen(draft: Draft, actor: Actor) -> None:
    """Call it before a draft is changed, since one that has landed may then hold new work."""
    if draft.status == DraftStatus.LANDED:
        _reopen(draft, actor)


@transactional
def _reopen(draft: Draft, actor: Actor) -> None:
    summary = "work on in a draft that has landed"
    if set_status(draft, DraftStatus.OPEN, EventName.DRAFT_REOPENED, actor, summary) and actor == Actor.SEAT:
        # What the agent submitted has landed, and its new work is not yet ready for review.
        Draft.objects.filter(id=draft.id).update(submitted=None)
        draft.submitted = None


@transactional
def submit(draft: Draft, title: str, summary: str, actor: Actor) -> None:
    Draft.objects.filter(id=draft.id).update(title=title, summary=summary, submitted=timezone.now())
    note(draft, EventName.DRAFT_SUBMITTED, actor, "submit a draft for review", title=title)


@transactional
def note(draft: Draft, event: EventName, actor: Actor, summary: str, **details: object) -> None:
    payload = {"summary": summary, "draft": draft.id, **details}
    record(event, actor=actor, seat=draft.seat.name, run=draft.run_id or "", payload=payload)
    pubsub.publish(Topic.DRAFTS)
