"""The approval queue page. Every answer carries the digest of the card that was on the screen."""

from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import select_template
from django.urls import path
from django.views.decorators.http import require_POST

from agents.connectors import questions
from agents.core import actions, grants, headings, runs
from agents.errors import Conflict
from agents.gate import approvals
from agents.gate.approvals import Scope
from agents.models import Action
from agents.states import Status
from console.api import approvals as rest
from console.api.actions import SettleIn
from console.pages import arguments, forms, question_form
from console.pages.frame import Nav
from console.pages.paging import Window
from console.pages.replies import done
from console.web import problems
from console.web.schemas import Json

NAV = Nav("Approvals", "approvals", "a")
ROWS = 40

_APPROVED = {
    Scope.ONCE: "Approved.",
    Scope.RUN: "Approved, and granted for the rest of the run.",
    Scope.RULE: "Approved, and saved as a rule.",
    Scope.ALL_SEATS: "Approved, and saved as a rule for all seats.",
}


def queue(request: HttpRequest) -> HttpResponse:
    """The list, and with it one card: the one that the address names, or else the oldest."""
    context = _listing(request)
    named = request.GET.get("card")
    first = named or next((action.id for action in context["window"].rows), None)
    if action := first and approvals.pending().filter(id=first).select_related("run").first():
        context |= _card(action)
    return render(request, "approvals/queue.html", context)


def rows(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/rows.html", _listing(request))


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


@require_POST
def answer(request: HttpRequest, action_id: str) -> HttpResponse:
    form = request.POST.dict()
    given: Json = {name: form[name] for name in ("decision", "digest", "scope", "note", "rule") if name in form}
    given["release"] = dict(each.partition(":")[::2] for each in request.POST.getlist("release"))
    if "edited" in form:
        given["args"] = arguments.edited(approvals.get(action_id), form)
    if "filled" in form:
        given["args"] = question_form.answers(approvals.get(action_id), request.POST)
    body = forms.checked(rest.AnswerIn, given)
    reply = rest.answer(request, action_id, body)
    if body.decision == "deny":
        return done("Denied.")
    if reply["status"] == Status.DENIED:
        raise Conflict("denied", f"Your edit was denied, and the agent is told so. {reply['error']['message']}")
    return done(_APPROVED[body.scope])


@require_POST
def answer_several(request: HttpRequest) -> HttpResponse:
    """Each card is answered by itself, so one that has changed holds up no other."""
    chosen, refusals = request.POST.getlist("card"), []
    shared = {name: request.POST.get(name, "") for name in ("decision", "note")}
    for action_id, _, digest in (each.partition(":") for each in chosen):
        try:
            rest.answer(request, action_id, forms.checked(rest.AnswerIn, shared | {"digest": digest}))
        except problems.EXPECTED as refusal:
            refusals.append(refusal.message)
    verb = "Approved" if shared["decision"] == "approve" else "Denied"
    if refusals:
        raise Conflict("some_refused", f"{verb} {len(chosen) - len(refusals)} of {len(chosen)}. {refusals[0]}")
    return done(f"{verb} {len(chosen)}.")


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
    return {
        "window": Window.of(request, listed, "id", ROWS),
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
        "grantable": approvals.grantable(action),
        "releases": approvals.released_by_grant(action),
        # Its reason then names the source.
        "asks_for_taint": any(ask["source"] == "taint" for ask in action.decision["asks"]),
        "grant_hours": grants.LIFETIME.seconds // 3600,
    }


urlpatterns = [
    path("approvals", queue, name="approvals"),
    path("approvals/rows", rows, name="approvals-rows"),
    path("approvals/answer", answer_several, name="approvals-several"),
    path("approvals/unknown", unknown, name="approvals-unknown"),
    path("approvals/<action_id>/card", card, name="approvals-card"),
    path("approvals/<action_id>/rule", rule_form, name="approvals-rule"),
    path("approvals/<action_id>/edit", edit_form, name="approvals-edit"),
    path("approvals/<action_id>/answer", answer, name="approvals-answer"),
    path("approvals/<action_id>/settle", settle, name="approvals-settle"),
]
