"""The page of one built-in or launched run: its transcript, its pending cards, and the tree of runs."""

from collections.abc import Callable, Iterator

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.core import grants, headings, lineage, runs, traffic
from agents.crews import conversations, providers, states
from agents.crews.limits import Measure
from agents.crews.models import Account, Conversation
from agents.crews.spending import Spend
from agents.gate import approvals
from agents.loop import controls
from agents.models import Action
from agents.states import Undo
from console.api.runs import ModelIn, Position, TextIn, run_reply
from console.live import consumer, partial_replies
from console.pages import forms
from console.pages.paging import Window
from console.pages.replies import done, go
from console.web.schemas import Json

ROWS = 80
CARDS = 5
BRANCHES = 100
METERED = (Measure.TURNS, Measure.TOKENS, Measure.ACTIONS, Measure.SECONDS)


def transcript(request: HttpRequest, run_id: str) -> HttpResponse:
    conversation = conversations.transcript_of(run_id)
    run, lead = run_reply(conversation.run), lineage.of(conversation.run).runs[-1]
    forms.checked(Position, {"cursor": request.GET.get("cursor") or 0})
    window = Window.of(request, conversation.messages.defer("native", "exact_args"), "-id", ROWS)
    called = [message.action_id for message in window.rows]
    actions = headings.with_endings(conversation.run.actions.all()).in_bulk(called)
    crew = runs.crew(run_id)
    context = {
        "run": run,
        "conversation": conversation,
        "window": window,
        "entries": [
            (message, actions.get(message.action_id), consumer.relay.output_of(message.action_id))
            for message in reversed(window.rows)
        ],
        "cards": approvals.pending().filter(run__in=crew).values("id", "digest")[:CARDS],
        "undoable": Action.objects.filter(run__in=crew, undo=Undo.POSSIBLE).exists(),
        "tree": list(_tree(lead.id)) if lead.built_in else [],
        "meters": [(measure, getattr(run["spent"], measure), run["budget"].get(measure)) for measure in METERED],
        "grants": grants.active().filter(run=run_id),
        "providers": providers.listed(),
        "hosts": traffic.of(run_id),
    }
    return render(request, "runs/transcript.html", context)


def draft(request: HttpRequest, run_id: str) -> HttpResponse:
    return render(request, "runs/draft.html", {"run": {"id": run_id, "draft": partial_replies.of(run_id)}})


@require_POST
def say(request: HttpRequest, run_id: str) -> HttpResponse:
    controls.say(run_id, forms.checked(TextIn, {"text": request.POST.get("text", "")}).text)
    return done()


@require_POST
def change_model(request: HttpRequest, run_id: str) -> HttpResponse:
    model = forms.checked(ModelIn, {"model": request.POST.get("model", "").strip()}).model
    controls.set_model(run_id, model)
    return done(f"Its next turn asks {model}.")


@require_POST
def steer(request: HttpRequest, run_id: str, control: Callable[[str], None]) -> HttpResponse:
    control(run_id)
    return done()


@require_POST
def delete(request: HttpRequest, run_id: str) -> HttpResponse:
    controls.delete(run_id)
    return go(reverse("runs"))


def _tree(lead_id: str) -> Iterator[Json]:
    """The crew, each run before its children."""
    members = list(controls.crew(lead_id)[:BRANCHES])
    accounts = Account.objects.in_bulk([member.run_id for member in members])

    def branch(member: Conversation, depth: int) -> Iterator[Json]:
        spent = Spend.of(accounts[member.run_id].spent)
        yield {"member": member, "depth": depth, "status": states.of(member).status, "spent": spent}
        for child in members:
            if child.run.parent_id == member.run_id:
                yield from branch(child, depth + 1)

    return branch(members[0], 0)


urlpatterns = [
    path("transcripts/<run_id>", transcript, name="runs-one"),
    path("transcripts/<run_id>/draft", draft, name="runs-draft"),
    path("transcripts/<run_id>/say", say, name="runs-say"),
    path("transcripts/<run_id>/model", change_model, name="runs-model"),
    path("transcripts/<run_id>/pause", steer, {"control": controls.pause}, name="runs-pause"),
    path("transcripts/<run_id>/resume", steer, {"control": controls.resume}, name="runs-resume"),
    path("transcripts/<run_id>/delete", delete, name="runs-delete"),
]
