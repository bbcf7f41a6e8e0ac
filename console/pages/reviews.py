"""The Reviews pages: the list of drafts, and one draft's review.

An open review shows one digest, and its diff never changes under the reader. Its live parts say when the draft has
moved on. `review_answers` has what the operator can do about it.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from agents.confine.draft.landing import CONFLICTS
from agents.confine.draft.store import Store
from agents.drafts import history, lifecycle, live, previews, progress, reviews
from agents.drafts.file_diffs import Compared
from agents.drafts.models import Draft, DraftStatus
from agents.drafts.reviews import Review
from agents.errors import Conflict
from agents.fleet import recap
from agents.states import Undo
from console.pages import changed_files
from console.pages.frame import Nav
from console.pages.paging import Window

NAV = Nav("Reviews", "reviews", "w")

ROWS = 50
MAX_WAITING = 200
MAX_COMMITS = 100
MAX_COMMENTS = 300


def index(request: HttpRequest) -> HttpResponse:
    closed, drafts = "closed" in request.GET, lifecycle.listed().defer("summary")
    is_open = {"status": DraftStatus.OPEN.value}
    others = drafts.exclude(**is_open) if closed else drafts.filter(**is_open, submitted=None)
    window = Window.of(request, others, "-id", ROWS)
    waiting = [] if closed or window.cursor else reviews.waiting().defer("summary").order_by("submitted")[:MAX_WAITING]
    sections = [("Waiting for you", waiting), ("Landed or discarded" if closed else "Not submitted", window.rows)]
    context = {"closed": closed, "window": window, "sections": [section for section in sections if section[1]]}
    return render(request, "reviews/index.html", context)


def one(request: HttpRequest, draft_id: str) -> HttpResponse:
    draft = lifecycle.get(draft_id)
    commit_id, since = request.GET.get("commit", ""), request.GET.get("since", "")
    review, problem = _review(draft, with_diffs=not (commit_id or since))
    looks = progress.of(draft)
    is_news = bool(looks.latest and review.digest) and looks.latest != review.digest
    if review.digest and looks.latest != review.digest:
        looks = progress.note_look(draft, review.digest)
    # A link may name a commit that has landed or been rewritten since.
    commit = next((each for each in review.commits if each.id == commit_id), None)
    files, since = review.files, since if review.digest else ""
    if commit:
        files = reviews.commit_files(draft, review.digest, commit.id)
    elif since:
        files = reviews.since(draft, since, review.digest)
    elif commit_id:
        files = _review(draft, with_diffs=True)[0].files
    scope = {"digest": review.digest, "commit": commit.id if commit else "", "since": "" if commit else since}
    context = _activity(draft) | {
        "review": review,
        "digest": review.digest,
        "problem": problem,
        "conflict": review.conflict_cause and CONFLICTS[review.conflict_cause],
        "has_files": Store(draft.folder).exists(),
        "has_git": bool(review.digest) and Store(draft.folder).origin.has_git,
        "has_work": bool(review.commits or (review.digest and reviews.paths(draft, review.digest))),
        "commits": review.commits[-MAX_COMMITS:],
        "commit": commit,
        "since": scope["since"],
        "is_news": is_news,
        "last_look": looks.previous,
        "listing": changed_files.listing(request, files, {} if commit else looks.viewed),
        "can_mark": not commit,
        "file_url": f"{reverse('reviews-file', args=[draft.id])}?{urlencode(scope)}&file=",
    }
    return render(request, "reviews/review.html", context)


def obstacles(request: HttpRequest, draft_id: str) -> HttpResponse:
    """The notices of a page that shows the review with `digest`."""
    draft = lifecycle.get(draft_id)
    review, problem = _review(draft, with_diffs=False)
    context = {"draft": draft, "review": review, "problem": problem, "digest": request.GET.get("digest", "")}
    context["conflict"] = review.conflict_cause and CONFLICTS[review.conflict_cause]
    return render(request, "reviews/obstacles.html", context | {"has_files": Store(draft.folder).exists()})


def activity(request: HttpRequest, draft_id: str) -> HttpResponse:
    """The live parts that need no look at the draft's files."""
    context = _activity(lifecycle.get(draft_id)) | {"has_work": "work" in request.GET}
    return render(request, "reviews/activity.html", context)


def file(request: HttpRequest, draft_id: str) -> HttpResponse:
    draft = lifecycle.get(draft_id)
    digest, commit, since = (request.GET.get(name, "") for name in ("digest", "commit", "since"))

    def find(is_wanted: Callable[[str], bool]) -> Compared | None:
        if commit:
            return reviews.compared_in_commit(draft, digest, is_wanted, commit)
        return reviews.compared(draft, digest, is_wanted, since)

    return changed_files.one_file(request, find)


def _review(draft: Draft, *, with_diffs: bool) -> tuple[Review, str]:
    """A draft that cannot be read still has a page, which says why and can discard it."""
    try:
        return reviews.review(draft, with_diffs=with_diffs), ""
    except Conflict as problem:
        return Review(), problem.message


def _activity(draft: Draft) -> dict[str, Any]:
    running, opened, commands = live.find(draft.id), previews.of(draft.id), history.commands(draft)
    comments = list(draft.comments.order_by("-id")[:MAX_COMMENTS])[::-1]
    landings, told = history.landed(draft), recap.of(draft)
    if told and not draft.summary:
        # Only for the page: a launched agent seldom submits, and its last reply sums its work up.
        draft.summary = told.words
    return {
        "draft": draft,
        "commands": commands,
        "recap": told,
        "launch": draft.launches.defer("screen").filter(run=draft.run_id).first(),
        "edits_since": history.edits_after(draft, commands[0]) if commands else 0,
        "processes": len(running.processes()) if running else 0,
        "frozen": bool(running and running.frozen),
        "ports": [(port, opened.get(port)) for port in (running.ports() if running else ())],
        "preview_warning": previews.WARNING,
        "comments": [(comment, changed_files.key_of(comment.path)) for comment in comments],
        "unsent": [comment for comment in comments if not comment.sent],
        "sent": [comment for comment in comments if comment.sent],
        # The latest that stands, or else the latest.
        "landing": next((each for each in landings if each.undo != Undo.DONE), landings[0] if landings else None),
    }


urlpatterns = [
    path("reviews", index, name="reviews"),
    path("reviews/<draft_id>", one, name="reviews-one"),
    path("reviews/<draft_id>/obstacles", obstacles, name="reviews-obstacles"),
    path("reviews/<draft_id>/activity", activity, name="reviews-activity"),
    path("reviews/<draft_id>/file", file, name="reviews-file"),
]
