"""The REST routes for commenting on a draft and sending it back to its agent."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.drafts import comments, lifecycle, reviews
from agents.drafts.models import Comment
from agents.loop import send_back
from console.web.schemas import Json, Page, RequestBody, page

router = Router()


class CommentIn(RequestBody):
    path: str
    line: int | None = Field(None, description="Left out, the comment is on the whole file.")
    removed: bool = Field(False, description="`line` counts in the file as it was before the draft.")
    text: str


class SendBackIn(RequestBody):
    message: str = Field("", max_length=comments.MAX_TEXT_LENGTH, description="On the whole draft.")
    comments: list[CommentIn] = Field([], max_length=comments.MAX_UNSENT)
    digest: str = Field("", description="The review whose lines are meant. By default, the draft as it is now.")
    update: bool = Field(False, description="First merge the workspace into the draft, to hand a conflict back.")


class CommentOut(BaseModel):
    id: int
    path: str = Field(description="Empty for a comment on the whole draft.")
    line: int | None
    removed: bool
    quote: str
    text: str
    sent: datetime | None
    delivered: datetime | None = Field(description="When it was given to the agent.")


def comment_reply(comment: Comment) -> Json:
    return {name: getattr(comment, name) for name in CommentOut.model_fields}


@router.get("/drafts/{draft_id}/comments", response=Page[CommentOut])
def list_comments(request: HttpRequest, draft_id: str, cursor: int = 0) -> Json:
    return page(lifecycle.get(draft_id).comments.all(), "id", cursor, comment_reply)


@router.post("/drafts/{draft_id}/send-back", response=Page[CommentOut])
def send_draft_back(request: HttpRequest, draft_id: str, body: SendBackIn) -> Json:
    """Send these comments, and those written on the page. A built-in run or a launched program goes on; any other
    agent gets them as `feedback` in the next result of a file or shell call."""
    draft = lifecycle.get(draft_id)
    digest = body.digest or (reviews.review(draft, with_diffs=False).digest if body.comments else "")
    more = [comments.on_draft(draft, body.message)] if body.message.strip() else []
    more += [comments.on_file(draft, digest, c.path, c.line, c.text, removed=c.removed) for c in body.comments]
    sent = (send_back.hand_back_conflict if body.update else send_back.send_back)(draft, more)
    return {"items": list(map(comment_reply, sent)), "next": None}
