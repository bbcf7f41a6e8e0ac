"""The pages for launching an agent and for following one: its transcript, its screen and a box to answer it.

An agent's address is its draft's, so it stays the same when the program is resumed. Its output is shown only as text.
"""

import os
import shlex
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.confine.draft.store import Store
from agents.core import seats
from agents.crews.models import Message
from agents.drafts import lifecycle
from agents.errors import Invalid
from agents.fleet import control, tiles
from agents.gate import approvals
from agents.launch import briefing, catalog, launches, running
from console.api import launches as rest
from console.api.runs import Position
from console.live import partial_replies
from console.pages import forms
from console.pages.paging import Window
from console.pages.replies import done, go

ROWS = 80
CARDS = 5
KEYS = {"Esc": "\x1b", "↑": "\x1b[A", "↓": "\x1b[B", "Tab": "\t", "Space": " ", "Enter": "\r", "Ctrl-C": "\x03"}


def new(request: HttpRequest) -> HttpResponse:
    last = launches.listed().defer("screen", "task").order_by("-id").first()
    known = seats.listed().exclude(chosen_workspace="").filter(runner="").values_list("chosen_workspace", flat=True)
    context = {
        "repositories": sorted(set(known)),
        "repository": last.run.seat.chosen_workspace if last else "",
        "programs": catalog.names(),
        "program": last.program if last and last.program in catalog.names() else "",
    }
    return render(request, "fleet/new.html", context)


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    form = request.POST
    try:
        program, *arguments = shlex.split(form.get("program", ""))
    except ValueError:
        raise Invalid("no_program", "program: name one, such as claude, and close each quotation mark.") from None
    fields = {
        "repository": _expanded(form.get("repository", "").strip()),
        "program": _expanded(program),
        "arguments": arguments,
        "task": _text(request, "task"),
        "search_path": control.search_path([each for seat in seats.listed() for each in seat.toolchains]),
    }
    launch, _ = rest.start(forms.checked(rest.LaunchIn, fields))
    return go(reverse("seats-agent", args=[launch.draft_id]))


def one(request: HttpRequest, draft_id: str) -> HttpResponse:
    launch = control.latest(draft_id)
    forms.checked(Position, {"cursor": request.GET.get("cursor") or 0})
    [tile] = tiles.of([launch])
    transcript = Message.objects.filter(conversation__in=tile.runs).defer("native", "exact_args")
    window = Window.of(request, transcript, "-id", ROWS)
    context: dict[str, Any] = {
        "draft_id": draft_id,
        "tile": tile,
        "window": window,
        "messages": window.rows[::-1],
        "cards": approvals.pending().filter(run=launch.run_id).values("id", "digest")[:CARDS],
        "lacking": () if launch.ended or tile.spent.turns else briefing.lacking(launch),
        "run": {"id": launch.run_id, "draft": partial_replies.of(launch.run_id)},
        "keys": KEYS,
        # Drawing a screen takes time, so the page does not wait for it.
        "screen": "…",
    }
    if "Seatwarden-Refresh" not in request.headers and Store(launch.draft.folder).exists():
        context |= {"reach": briefing.reach(launch), "notes": briefing.notes(launch)}
    if launch.unseen:
        launches.set_unseen(launch, False)
    return render(request, "fleet/agent.html", context)


def screen(request: HttpRequest, draft_id: str) -> HttpResponse:
    context = {"draft_id": draft_id, "screen": running.screen_of(control.latest(draft_id))}
    return render(request, "fleet/screen.html", context)


@require_POST
def say(request: HttpRequest, draft_id: str) -> HttpResponse:
    if not (text := forms.checked(rest.InputIn, {"text": _text(request, "text")}).text):
        raise Invalid("bad_text", "text: write a message first.")
    control.say(lifecycle.get(draft_id), text)
    return done()


@require_POST
def press(request: HttpRequest, draft_id: str) -> HttpResponse:
    if (key := request.POST.get("key", "")) not in KEYS:
        raise Invalid("bad_key", f"key: give one of {', '.join(KEYS)}.")
    running.send(control.latest(draft_id), keys=KEYS[key])
    return done()


@require_POST
def stop(request: HttpRequest, draft_id: str) -> HttpResponse:
    running.end(control.latest(draft_id))
    return done()


@require_POST
def resume(request: HttpRequest, draft_id: str) -> HttpResponse:
    control.resume(lifecycle.get(draft_id))
    return done()


def _text(request: HttpRequest, field: str) -> str:
    return request.POST.get(field, "").replace("\r\n", "\n").strip()


def _expanded(word: str) -> str:
    return os.path.expanduser("~") + word[1:] if word.partition("/")[0] == "~" else word


urlpatterns = [
    path("new-agent", new, name="seats-agent-new"),
    path("new-agent/start", start, name="seats-agent-start"),
    path("agents/<draft_id>", one, name="seats-agent"),
    path("agents/<draft_id>/screen", screen, name="seats-agent-screen"),
    path("agents/<draft_id>/say", say, name="seats-agent-say"),
    path("agents/<draft_id>/press", press, name="seats-agent-press"),
    path("agents/<draft_id>/stop", stop, name="seats-agent-stop"),
    path("agents/<draft_id>/resume", resume, name="seats-agent-resume"),
]
