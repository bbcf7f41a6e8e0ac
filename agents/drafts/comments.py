"""The operator's comments on a draft, and their way to its agent.

A comment is private until the draft is sent back. It then reaches the agent once, also after a restart.
"""

from collections.abc import Iterable, Sequence

from django.db.models import QuerySet
from django.utils import timezone

from agents.core import fast_queries, pubsub
from agents.core.pubsub import Topic
from agents.drafts import landings, lifecycle, reviews
from agents.drafts.models import Comment, Draft
from agents.errors import Conflict, Invalid, TooMany
from agents.models import Run
from agents.states import Actor
from agents.tools.files import text as texts
from audit.events import EventName
from audit.transaction import transactional

MAX_TEXT_LENGTH = 10_000
MAX_QUOTE_LENGTH = 200
# Together they fit one message to a built-in run.
MAX_UNSENT = 100
MAX_UNSENT_LENGTH = 90_000

HEADING = "The operator has reviewed your draft and sent it back. Deal with the following, then submit it again."

_UNDELIVERED = """drafts_comment JOIN drafts_draft ON drafts_draft.id = drafts_comment.draft_id
    WHERE drafts_draft.seat_id = %s AND drafts_draft.run_name = %s AND drafts_draft.status != 'discarded'
    AND drafts_comment.sent IS NOT NULL AND drafts_comment.delivered IS NULL"""


def on_draft(draft: Draft, text: str) -> Comment:
    """A comment on the whole draft, which is not yet stored."""
    if not text.strip() or len(text) > MAX_TEXT_LENGTH or "\0" in text:
        raise Invalid("bad_text", f"text: write between 1 and {MAX_TEXT_LENGTH:,} characters, none of them NUL.")
    return Comment(draft=draft, text=landings.sight_of(draft).redactor.text(text.replace("\r\n", "\n").strip()))


def on_file(draft: Draft, digest: str, path: str, line: int | None, text: str, *, removed: bool = False) -> Comment:
    """A comment on a file of the review with that digest, which is not yet stored. `removed` counts the old lines."""
    comment, found = on_draft(draft, text), reviews.compared(draft, digest, path.__eq__)
    if found is None:
        raise Invalid("bad_path", f"path: the review shows no change to {path[:200]}. Name a file that it lists.")
    comment.path, comment.version, comment.line, comment.removed = path, found.file.version, line, removed
    if line is not None:
        data = (found.old if removed else found.new) or b""
        content = data.decode(texts.encoding(data) or "utf-8", "backslashreplace")
        lines = texts.masked_by_line(content, found.redactor.spans(content)).removesuffix("\n").split("\n")
        if not content or not 1 <= line <= len(lines):
            raise Invalid("bad_line", f"line: {path} has no line {line}. Give one that the review shows.")
        comment.quote = lines[line - 1].strip().replace("\0", "")[:MAX_QUOTE_LENGTH]
    return comment


def unsent(draft: Draft) -> QuerySet[Comment]:
    return draft.comments.filter(sent=None).order_by("id")


def require_room(comments: Sequence[Comment]) -> None:
    if len(comments) > MAX_UNSENT or len(message(comments)) > MAX_UNSENT_LENGTH:
        raise TooMany("too_many_comments", "That is more than one message can hold. Send the draft back in two rounds.")


@transactional
def keep(comment: Comment) -> None:
    """Store it until the draft is sent back."""
    landings.require_kept(comment.draft)
    require_room([*unsent(comment.draft), comment])
    comment.save()
    pubsub.publish(Topic.DRAFTS)


@transactional
def delete(draft: Draft, comment_id: int) -> None:
    if not unsent(draft).filter(id=comment_id).delete()[0]:
        raise Conflict("no_such_comment", "That comment has been sent or deleted already.")
    pubsub.publish(Topic.DRAFTS)


@transactional
def mark_sent(draft: Draft, comments: Sequence[Comment], *, delivered: bool) -> None:
    """The draft no longer waits for the operator."""
    now = timezone.now()
    for comment in comments:
        comment.sent, comment.delivered = now, now if delivered else None
        comment.save()
    Draft.objects.filter(id=draft.id).update(submitted=None)
    draft.submitted = None
    paths = sorted({comment.path for comment in comments} - {""})
    event = EventName.DRAFT_RETURNED
    lifecycle.note(draft, event, Actor.OPERATOR, "send a draft back", comments=len(comments), paths=paths)


@transactional
def deliver(run: Run) -> str:
    """What the run's agent has yet to read, or "". Call it in the commit of the result that will carry it."""
    if not (found := fast_queries.select((Comment,), _UNDELIVERED, [run.seat_id, run.name])):
        return ""
    waiting = Comment.objects.filter(draft=found[0].draft_id, sent__isnull=False, delivered=None)
    text = message(waiting.order_by("id"))
    waiting.update(delivered=timezone.now())
    pubsub.publish(Topic.DRAFTS)
    return text


def message(comments: Iterable[Comment]) -> str:
    """The comments as the agent reads them, with those on the whole draft first."""
    return "\n\n".join([HEADING, *map(_paragraph, sorted(comments, key=lambda each: bool(each.path)))])


def _paragraph(comment: Comment) -> str:
    if not comment.path:
        return str(comment.text)
    line = f", {'removed ' * comment.removed}line {comment.line}" if comment.line else ""
    quote = f"> {comment.quote}\n" if comment.quote else ""
    return f"{comment.path}{line}:\n{quote}{comment.text}"
