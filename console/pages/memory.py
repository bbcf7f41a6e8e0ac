"""The views of a seat's Memory tab, where its notes are searched, added, edited and erased."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.core import seats
from agents.maintenance import note_erasure
from agents.memory import notes
from console.api.memory import MemoryNoteIn
from console.pages import forms
from console.pages.replies import done, go

NOTES_ON_A_PAGE = 25


def index(request: HttpRequest, name: str) -> HttpResponse:
    seat, query = seats.get(name), request.GET.get("q", "")
    shown = Paginator(notes.search(seat, query), NOTES_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"seat": seat, "query": query, "notes": shown, "max_length": notes.MAX_LENGTH}
    return render(request, "seats/memory.html", context)


@require_POST
def switch(request: HttpRequest, name: str) -> HttpResponse:
    seats.change(name, memory="on" in request.POST)
    return go(reverse("seats-memory", args=[name]))


@require_POST
def add(request: HttpRequest, name: str) -> HttpResponse:
    notes.add(seats.get(name), _text(request))
    return go(reverse("seats-memory", args=[name]))


@require_POST
def change(request: HttpRequest, note_id: str) -> HttpResponse:
    return go(reverse("seats-memory", args=[notes.change(note_id, _text(request)).seat.name]))


@require_POST
def erase(request: HttpRequest, note_id: str) -> HttpResponse:
    note_erasure.erase(note_id)
    return done("Erased.")


def _text(request: HttpRequest) -> str:
    return forms.checked(MemoryNoteIn, {"text": request.POST.get("text", "").replace("\r\n", "\n")}).text


urlpatterns = [
    path("seats/<name>/memory", index, name="seats-memory"),
    path("seats/<name>/memory/switch", switch, name="seats-memory-switch"),
    path("seats/<name>/memory/add", add, name="seats-memory-add"),
    path("memory/<note_id>/change", change, name="seats-memory-change"),
    path("memory/<note_id>/erase", erase, name="seats-memory-erase"),
]
