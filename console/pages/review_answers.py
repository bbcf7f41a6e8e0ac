"""What the operator can do on a draft's review page: land, undo, discard, restore, comment, send back and preview.

A landing and a comment carry the digest of the review on the page, so neither can apply to work that was not shown.
"""

from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field

from agents.drafts import comments, landings, lifecycle, previews, progress, reviews
from agents.drafts.landings import Landing
from agents.drafts.models import Comment, Draft
from agents.errors import Conflict, Invalid
from agents.gate import undo
from agents.launch import home_changes
from agents.loop import send_back
from console.api.comments import CommentIn
from console.api.drafts import PreviewIn
from console.pages import forms
from console.pages.changed_files import key_of
from console.pages.replies import done, go


class _Mark(BaseModel):
    file: str = Field(pattern="^[0-9a-f]{1,64}$")
    version: str | None = Field(max_length=200)


@require_POST
def land(request: HttpRequest, draft_id: str) -> HttpResponse:
    draft, form = lifecycle.get(draft_id), request.POST
    digest, way = form.get("digest", ""), form.get("way", "")
    branch = form.get("branch", "").strip() if way == "branch" else None
    chosen = _paths(draft, digest, form.get("chosen", "").split()) if way == "chosen" else None
    if way not in ("all", "chosen", "branch") or chosen == []:
        raise Invalid("bad_way", "Tick the files to land in the list of files, or choose another way.")
    if branch == "":
        raise Invalid("bad_branch", "branch: give the new branch a name.")
    try:
        action = landings.land(draft, Landing(digest, chosen, branch, form.getlist("accept")))
    except Conflict as problem:
        if problem.code != "not_accepted":
            raise
        message = "Nothing landed. Tick each file that later runs by itself once you have read it, or leave it out."
        raise Conflict(problem.code, message) from problem
    if action.error:
        raise Conflict(action.error["code"], f"Nothing landed. {action.error['message']}")
    if not branch:
        progress.forget_looks(draft)
    return _again(draft)


@require_POST
def undo_landing(request: HttpRequest, draft_id: str, action_id: str) -> HttpResponse:
    draft = lifecycle.get(draft_id)
    undo.undo_action(action_id)
    progress.forget_looks(draft)
    return _again(draft)


@require_POST
def discard(request: HttpRequest, draft_id: str) -> HttpResponse:
    home_changes.discard(lifecycle.get(draft_id))
    return done()


@require_POST
def restore(request: HttpRequest, draft_id: str) -> HttpResponse:
    home_changes.restore(lifecycle.get(draft_id))
    return done()


@require_POST
def mark(request: HttpRequest, draft_id: str) -> HttpResponse:
    given = forms.checked(_Mark, {"file": request.POST.get("file"), "version": request.POST.get("version") or None})
    progress.mark(lifecycle.get(draft_id), given.file, given.version)
    return HttpResponse(status=204)


@require_POST
def comment(request: HttpRequest, draft_id: str) -> HttpResponse:
    draft, form = lifecycle.get(draft_id), request.POST
    digest = form.get("digest", "")
    if not (found := _paths(draft, digest, [form.get("file", "")])):
        raise Invalid("bad_path", "The draft no longer changes this file. Write your comment in Send back instead.")
    fields = {"path": found[0], "line": form.get("line") or None, "removed": form.get("removed") or False}
    given = forms.checked(CommentIn, fields | {"text": form.get("text", "")})
    comments.keep(comments.on_file(draft, digest, given.path, given.line, given.text, removed=given.removed))
    return done()


@require_POST
def delete_comment(request: HttpRequest, draft_id: str, comment_id: int) -> HttpResponse:
    comments.delete(lifecycle.get(draft_id), comment_id)
    # `done` would close the dialog that lists it, with the message that is being written there.
    return HttpResponse(status=204)


@require_POST
def send(request: HttpRequest, draft_id: str) -> HttpResponse:
    draft, message = lifecycle.get(draft_id), request.POST.get("message", "")
    more: list[Comment] = [comments.on_draft(draft, message)] if message.strip() else []
    send_back.send_back(draft, more)
    return done()


@require_POST
def hand_back(request: HttpRequest, draft_id: str) -> HttpResponse:
    send_back.hand_back_conflict(draft := lifecycle.get(draft_id))
    return _again(draft)


@require_POST
def preview(request: HttpRequest, draft_id: str) -> HttpResponse:
    previews.open_preview(lifecycle.get(draft_id), forms.checked(PreviewIn, {"port": request.POST.get("port")}).port)
    return done()


def _paths(draft: Draft, digest: str, keys: list[str]) -> list[str]:
    wanted = set(keys)
    return [each for each in reviews.paths(draft, digest) if key_of(each) in wanted]


def _again(draft: Draft) -> HttpResponse:
    """The review has become another, so the page is loaded afresh. Its foot gives the outcome."""
    return go(reverse("reviews-one", args=[draft.id]))


urlpatterns = [
    path("reviews/<draft_id>/land", land, name="reviews-land"),
    path("reviews/<draft_id>/undo/<action_id>", undo_landing, name="reviews-undo"),
    path("reviews/<draft_id>/discard", discard, name="reviews-discard"),
    path("reviews/<draft_id>/restore", restore, name="reviews-restore"),
    path("reviews/<draft_id>/viewed", mark, name="reviews-mark"),
    path("reviews/<draft_id>/comments", comment, name="reviews-comment"),
    path("reviews/<draft_id>/comments/<int:comment_id>/delete", delete_comment, name="reviews-delete-comment"),
    path("reviews/<draft_id>/send-back", send, name="reviews-send"),
    path("reviews/<draft_id>/hand-back", hand_back, name="reviews-hand-back"),
    path("reviews/<draft_id>/preview", preview, name="reviews-preview"),
]
