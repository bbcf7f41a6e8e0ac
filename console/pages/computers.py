"""The views for a run's live screen and its screenshots, and for the computer options in a seat's settings."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.computer import evidence, options
from agents.core import runs, seats
from agents.errors import Conflict, NotFound
from agents.gate import takeover
from agents.tools.computer_access import HEIGHT, WIDTH
from agents.tools.screen import availability
from console.api.computers import DialogAnswerIn, OptionsIn, jpeg
from console.pages import forms, revisions
from console.pages.paging import Window
from console.pages.replies import done

SHOTS = 24


def screen(request: HttpRequest, run_id: str) -> HttpResponse:
    return render(request, "computer/screen.html", _about(request, run_id) | {"width": WIDTH, "height": HEIGHT})


def of_run(request: HttpRequest, run_id: str) -> HttpResponse:
    return render(request, "computer/run.html", _about(request, run_id))


def frame(request: HttpRequest, run_id: str) -> HttpResponse:
    try:
        return jpeg(takeover.frame(run_id))
    except (Conflict, NotFound):
        # The last frame stays while a page loads, and the socket tells when the screen has closed.
        return HttpResponse(status=204)


def picture(request: HttpRequest, action_id: str, take: Callable[[str], bytes]) -> HttpResponse:
    try:
        return jpeg(take(action_id))
    except (Conflict, NotFound) as problem:
        lines = problem.message.replace(". ", ".\n").splitlines()
        return render(request, "computer/missing.svg", {"lines": lines}, content_type="image/svg+xml")


@require_POST
def pass_control(request: HttpRequest, run_id: str, step: Callable[[str], None]) -> HttpResponse:
    step(run_id)
    return done()


@require_POST
def answer_dialog(request: HttpRequest, run_id: str) -> HttpResponse:
    typed = {"id": request.POST.get("dialog"), "accept": "accept" in request.POST, "text": request.POST.get("text")}
    answer = forms.checked(DialogAnswerIn, typed)
    takeover.answer_dialog(run_id, answer.id, answer.accept, answer.text)
    return done()


def _revision(name: str) -> str:
    chosen = options.of(seats.get(name))
    return revisions.of(chosen.keep_logins, chosen.apps)


def seat_options(request: HttpRequest, name: str) -> HttpResponse:
    revision = _revision(name)
    context = {"name": name, "options": options.of(seats.get(name)), "missing": availability.missing()}
    return render(request, "computer/options.html", context | {"revision": revision})


@require_POST
@revisions.required(_revision)
def change_options(request: HttpRequest, name: str) -> HttpResponse:
    typed = {"keep_logins": "keep_logins" in request.POST, "apps": forms.lines(request.POST.get("apps", ""))}
    chosen = forms.checked(OptionsIn, typed)
    options.change(seats.get(name), chosen.keep_logins, chosen.apps)
    return done("Saved.")


def _about(request: HttpRequest, run_id: str) -> dict[str, object]:
    shots = Window.of(request, evidence.of_run(run_id), "-id", SHOTS)
    return {"run": runs.get(run_id), "screen": takeover.screen(run_id), "window": shots}


urlpatterns = [
    path("screens/<run_id>", screen, name="seats-screen"),
    path("screens/<run_id>/part", of_run, name="seats-screen-part"),
    path("screens/<run_id>/frame", frame, name="seats-screen-frame"),
    path("screens/<run_id>/take", pass_control, {"step": takeover.take}, name="seats-screen-take"),
    path("screens/<run_id>/release", pass_control, {"step": takeover.hand_back}, name="seats-screen-release"),
    path("screens/<run_id>/dialog", answer_dialog, name="seats-screen-dialog"),
    path("actions/<action_id>/screenshot", picture, {"take": evidence.verified}, name="seats-screenshot"),
    path("actions/<action_id>/element", picture, {"take": evidence.highlighted_screenshot}, name="seats-element"),
    path("seats/<name>/computer", seat_options, name="seats-computer"),
    path("seats/<name>/computer/change", change_options, name="seats-computer-change"),
]
