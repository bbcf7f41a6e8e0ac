"""The timeline pages of a seat and of a run, which list actions newest first and can stop or undo them."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import actions, grants, headings, runs, seats, traffic
from agents.crews.models import Conversation
from agents.gate import undo
from agents.models import Action, Run
from agents.reports import activity
from agents.states import Undo
from console.live import consumer
from console.pages import results
from console.pages.paging import Window
from console.pages.replies import done

ROWS = 40
GRANTS = 50


@dataclass
class Group:
    run: Run
    title: str
    undoable: bool
    # Each action, with the end of its output while it runs.
    entries: list[tuple[Action, str]] = field(default_factory=list)


def seat_page(request: HttpRequest, name: str) -> HttpResponse:
    seat = seats.get(name)
    context = _timeline(request, seat.actions.all())
    context |= {"seat": seat, "tile": activity.of([seat])[0], "grants": grants.active().filter(run__seat=seat)[:GRANTS]}
    return render(request, "seats/seat.html", context)


def run_page(request: HttpRequest, run_id: str) -> HttpResponse:
    run = runs.get(run_id)
    if run.built_in:
        return redirect("runs-one", run.id)
    context = _timeline(request, run.actions.all())
    context |= {"seat": run.seat, "run": run, "grants": grants.active().filter(run=run)[:GRANTS]}
    context["undoable"] = run.actions.filter(undo=Undo.POSSIBLE).exists()
    return render(request, "seats/run.html", context | {"hosts": traffic.of(run.id)})


def detail(request: HttpRequest, action_id: str) -> HttpResponse:
    action = actions.get(action_id)
    preview = action.preview
    if result := results.passage(action):
        preview = preview | {"passages": [*preview["passages"], result]}
    return render(request, "seats/detail.html", {"action": action, "preview": preview})


@require_POST
def stop_action(request: HttpRequest, action_id: str) -> HttpResponse:
    actions.cancel(action_id)
    return done()


@require_POST
def undo_action(request: HttpRequest, action_id: str) -> HttpResponse:
    undo.undo_action(action_id)
    return done("Undone.")


@require_POST
def undo_run(request: HttpRequest, run_id: str) -> HttpResponse:
    count = len(undo.undo_run(run_id))
    return done(f"Undid {count} action{pluralize(count)}.")


@require_POST
def end_run(request: HttpRequest, run_id: str) -> HttpResponse:
    runs.end(runs.get(run_id))
    return done("The run has ended.")


@require_POST
def revoke(request: HttpRequest, grant_id: str) -> HttpResponse:
    grants.revoke(grant_id)
    return done("Revoked.")


def _timeline(request: HttpRequest, among: QuerySet[Action]) -> dict[str, Any]:
    window = Window.of(request, headings.with_endings(among).select_related("run"), "-id", ROWS)
    shown = {action.run_id: action.run for action in window.rows}
    tasks = dict(Conversation.objects.filter(run__in=shown).values_list("run", "task"))
    # The actions that changed files may be on another page of the list.
    changed = Exists(Action.objects.filter(run=OuterRef("id"), undo=Undo.POSSIBLE))
    undoable = set(Run.objects.filter(changed, id__in=shown).values_list("id", flat=True))
    groups = {id: Group(run, tasks.get(id) or run.name or "Standing run", id in undoable) for id, run in shown.items()}
    for action in window.rows:
        groups[action.run_id].entries.append((action, consumer.relay.output_of(action.id)))
    return {"window": window, "groups": list(groups.values())}


urlpatterns = [
    path("seats/<name>", seat_page, name="seats-one"),
    path("runs/<run_id>", run_page, name="seats-run"),
    path("runs/<run_id>/undo", undo_run, name="seats-run-undo"),
    path("runs/<run_id>/end", end_run, name="seats-run-end"),
    path("actions/<action_id>/detail", detail, name="seats-detail"),
    path("actions/<action_id>/stop", stop_action, name="seats-stop"),
    path("actions/<action_id>/undo", undo_action, name="seats-undo"),
    path("grants/<grant_id>/revoke", revoke, name="seats-revoke"),
]
