"""The approval queue page. `approval_answers` has what the operator can do with a card."""

from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import select_template
from django.urls import path
from django.views.decorators.http import require_POST

from agents.connectors import questions
from agents.core import actions, grants, headings, runs
from agents.drafts import reviews
from agents.fleet import attention
from agents.gate import approvals, obstacles
from agents.models import Action
from audit import search
from audit.events import EventName
from console.api.actions import SettleIn
from console.pages import arguments, forms
from console.pages.frame import Nav
from console.pages.paging import Window
from console.pages.replies import done
from console.web.schemas import Json

NAV = Nav("Approvals", "approvals", "a")
ROWS = 40


def queue(request: HttpRequest) -> HttpResponse:
    """The list, and with it one card: the one that the address names, or else the oldest."""
    context = _listing(request)
    named = request.GET.get("card")
    first = named or next((action.id for action in context["window"].rows), None)
    if action := first and approvals.pending().filter(id=first).select_related("run").first():
        context |= _card(action)
    return render(request, "approvals/queue.html", context)


def rows(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/refresh.html", _listing(request))


def card(request: HttpRequest, action_id: str) -> HttpResponse:
    action = approvals.pending().filter(id=action_id).select_related("run").first()
    if action is None:
        return HttpResponse(status=204)
    context = _card(action)
    return HttpResponse(context["card"].render(context, request))


def rule_form(request: HttpRequest, action_id: str) -> HttpResponse:
    proposal = approvals.propose_rule(action_id)
    context = {"id": action_id, "proposal": proposal, "rows": proposal.toml.count("\n") + 1}
    return render(request, "approvals/rule.html", context)


def edit_form(request: HttpRequest, action_id: str) -> HttpResponse:
    return render(
        request, "approvals/edit.html", {"id": action_id, "fields": arguments.fields(approvals.get(action_id))}
    )


def obstacle(request: HttpRequest, action_id: str) -> HttpResponse:
    action = headings.brief(approvals.pending().filter(id=action_id)).first()
    if action is None:
        return HttpResponse(status=204)
    return render(request, "approvals/obstacle.html", {"action": action, "obstacle": obstacles.of(action_id)})


def unknown(request: HttpRequest) -> HttpResponse:
    window = Window.of(request, actions.unsettled(), "id", ROWS)
    return render(request, "approvals/unknown.html", {"window": window, "unknown": actions.unsettled().count()})


@require_POST
def settle(request: HttpRequest, action_id: str) -> HttpResponse:
    body = forms.checked(SettleIn, request.POST.dict())
    actions.settle(action_id, body.status == "succeeded", body.note)
    return done("Recorded.")


def _listing(request: HttpRequest) -> dict[str, Any]:
    pending, seat = approvals.pending(), request.GET.get("seat", "")
    counts = dict(pending.values_list("seat__name").annotate(Count("id")).order_by("seat__name"))
    listed = headings.brief(pending.filter(seat__name=seat) if seat else pending).select_related("run")
    window = Window.of(request, listed, "id", ROWS)
    elsewhere = {} if window.rows else {"submitted": reviews.waiting().count(), "asking": attention.count()}
    total = sum(counts.values())
    return elsewhere | {
        "window": window,
        "total": total,
        "listed": counts.get(seat, 0) if seat else total,
        "seat": seat,
        "counts": ({seat: 0} if seat else {}) | counts,
        "unknown": actions.unsettled().count(),
    }


def _card(action: Action) -> dict[str, Any]:
    """A tool may have a card of its own, or share one with its family."""
    names = [action.tool, action.tool.partition(".")[0]]
    if is_question := action.lane == questions.LANE:
        names = [questions.LANE]
    own = [f"cards/{name}.html" for name in names if name.replace(".", "").isalnum()]
    return {
        "card": select_template([*own, "approvals/card.html"]),
        "action": action,
        "fields": questions.fields(action.args["form"]) if is_question else [],
        "is_launched": runs.is_launched(action.run),
        "before": headings.before(action) if action.run.name else "",
        "obstacle": obstacles.of(action.id),
        "earlier": _earlier_approval(action),
        "grantable": approvals.grantable(action),
        "releases": approvals.released_by_grant(action),
        # Its reason then names the source.
        "asks_for_taint": any(ask["source"] == "taint" for ask in action.decision["asks"]),
        "grant_hours": grants.LIFETIME.seconds // 3600,
    }


def _earlier_approval(action: Action) -> Json | None:
    """The answer that let a command run, if its changes have brought it back as a card."""
    events = search.events_of_action(action.id) if action.rehearsed else []
    return next((each["payload"] for each in reversed(events) if each["event"] == EventName.APPROVAL_GIVEN), None)


urlpatterns = [
    path("approvals", queue, name="approvals"),
    path("approvals/rows", rows, name="approvals-rows"),
    path("approvals/unknown", unknown, name="approvals-unknown"),
    path("approvals/<action_id>/card", card, name="approvals-card"),
    path("approvals/<action_id>/rule", rule_form, name="approvals-rule"),
    path("approvals/<action_id>/edit", edit_form, name="approvals-edit"),
    path("approvals/<action_id>/obstacle", obstacle, name="approvals-obstacle"),
    path("approvals/<action_id>/settle", settle, name="approvals-settle"),
]
