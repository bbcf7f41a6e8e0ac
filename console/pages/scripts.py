"""The views for the switch of code mode in a seat's settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import seats
from agents.scripts import options
from console.pages.replies import done


def code_mode(request: HttpRequest, name: str) -> HttpResponse:
    return render(request, "scripts/switch.html", {"name": name, "enabled": options.is_on(seats.get(name))})


@require_POST
def switch(request: HttpRequest, name: str) -> HttpResponse:
    options.switch(seats.get(name), "enabled" in request.POST)
    return done("Saved.")


urlpatterns = [
    path("seats/<name>/code-mode", code_mode, name="seats-code-mode"),
    path("seats/<name>/code-mode/change", switch, name="seats-code-mode-change"),
]
