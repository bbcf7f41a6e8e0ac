"""The page with a run's net change. That of a run in a draft is its review."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from agents.core import runs
from agents.drafts.models import Draft
from agents.reports.net_change import NetChange
from console.pages import changed_files


def changes(request: HttpRequest, run_id: str) -> HttpResponse:
    run = runs.get(run_id)
    drafts = Draft.objects.filter(seat=run.seat, run_name=run.name).order_by("-id")
    # A later run of the same name may have taken the draft over.
    has_worked_in_one = run.actions.filter(lane__startswith="draft").exists()
    if has_worked_in_one and (draft := drafts.filter(created__lte=run.ended).first() if run.ended else drafts.first()):
        return redirect("reviews-one", draft.id)
    net = NetChange(run)
    context = {
        "run": run,
        "listing": changed_files.listing(request, list(net.files()), {}),
        "folders": sorted(net.folders.items()),
        "file_url": f"{reverse('seats-run-file', args=[run.id])}?file=",
    }
    return render(request, "seats/changes.html", context)


def file(request: HttpRequest, run_id: str) -> HttpResponse:
    return changed_files.one_file(request, NetChange(runs.get(run_id)).compared)


urlpatterns = [
    path("runs/<run_id>/changes", changes, name="seats-run-changes"),
    path("runs/<run_id>/changes/file", file, name="seats-run-file"),
]
