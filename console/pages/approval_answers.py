"""The operator's answers to cards, and what became of them. Every answer carries the digest of the card on screen."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.errors import Conflict
from agents.gate import approvals, obstacles
from agents.gate.approvals import Scope
from agents.models import Action
from agents.states import UNFINISHED, Status
from console.api import approvals as rest
from console.local import outcomes
from console.pages import arguments, forms, question_form
from console.pages.replies import done, problem
from console.web import problems
from console.web.schemas import Json, action_reply

MAX_FOLLOWED = 150

_KEPT = {
    Scope.ONCE: "",
    Scope.RUN: "Granted for the rest of the run.",
    Scope.RULE: "Saved as a rule.",
    Scope.ALL_SEATS: "Saved as a rule for all seats.",
}
_WORST_FIRST = ("bad", "wait", "busy", "ok")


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
    reply = _answer(request, action_id, body)
    if body.decision == "deny":
        return done("Denied.")
    if reply["status"] == Status.DENIED:
        raise Conflict("denied", f"Your edit was denied, and the agent is told so. {reply['error']['message']}")
    # A named card that the grant did not release is still pending, or has an answer of its own.
    released = Action.objects.filter(id__in=list(body.release), verdict="allow").exclude(status=Status.PENDING)
    return done(_KEPT[body.scope], approved=[action_id, *released.values_list("id", flat=True)])


@require_POST
def answer_several(request: HttpRequest) -> HttpResponse:
    """Each card is answered by itself, so one that has changed holds up no other."""
    chosen, answered, refusals = request.POST.getlist("card"), [], []
    shared = {name: request.POST.get(name, "") for name in ("decision", "note")}
    for action_id, _, digest in (each.partition(":") for each in chosen):
        try:
            _answer(request, action_id, forms.checked(rest.AnswerIn, shared | {"digest": digest}))
            answered.append(action_id)
        except problems.EXPECTED as refusal:
            refusals.append(refusal.message)
    approving = shared["decision"] == "approve"
    if refusals:
        count = f"{'Approved' if approving else 'Denied'} {len(answered)} of {len(chosen)}."
        return problem(" ".join([count, *dict.fromkeys(refusals)]), approved=answered if approving else [])
    return done(approved=answered) if approving else done(f"Denied {len(answered)}.")


@require_POST
def send_back(request: HttpRequest, action_id: str) -> HttpResponse:
    body = forms.checked(rest.AnswerIn, request.POST.dict() | {"decision": "deny"})
    obstacles.send_back(action_id, body.digest, body.note or "")
    return done("Sent back. The agent is told why.")


def show_outcomes(request: HttpRequest) -> HttpResponse:
    named = Action.objects.filter(id__in=request.GET.get("ids", "").split()[:MAX_FOLLOWED])
    found = map(action_reply, named.select_related("seat").defer("args", "exact_args", "touches").order_by("id"))
    lines = sorted(((each, outcomes.of(each)) for each in found), key=lambda line: _WORST_FIRST.index(line[1].tone))
    context = {
        "lines": lines,
        "counts": dict(Counter(outcome.word for _, outcome in lines)),
        "moving": any(action["status"] in (*UNFINISHED, Status.UNKNOWN) for action, _ in lines),
    }
    return render(request, "approvals/outcomes.html", context)


def _answer(request: HttpRequest, action_id: str, body: rest.AnswerIn) -> Json:
    if body.decision == "approve":
        obstacles.require_none_mendable(action_id)
    return rest.answer(request, action_id, body)


urlpatterns = [
    path("approvals/answer", answer_several, name="approvals-several"),
    path("approvals/outcomes", show_outcomes, name="approvals-outcomes"),
    path("approvals/<action_id>/answer", answer, name="approvals-answer"),
    path("approvals/<action_id>/send-back", send_back, name="approvals-send-back"),
]
