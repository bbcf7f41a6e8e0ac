"""The layout around every page: the menu, the count of pending approvals, the banners and the stop switch."""

from dataclasses import dataclass
from typing import Literal

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import installation
from console.pages.replies import done


@dataclass(frozen=True)
class Nav:
    """An entry in the menu. It is the current one on every route called `name` or `name-...`."""

    label: str
    name: str
    key: str  # pressed after g


@dataclass(frozen=True)
class Banner:
    text: str
    tone: Literal["wait", "bad"] = "wait"
    route: str = ""  # the name of the page where it can be put right
    link: str = ""


def alone(request: HttpRequest) -> HttpResponse:
    """The frame with no page in it, from which open pages keep theirs up to date."""
    return render(request, "base.html")


@require_POST
def stop(request: HttpRequest) -> HttpResponse:
    installation.stop_everything()
    return done()


@require_POST
def resume(request: HttpRequest) -> HttpResponse:
    installation.resume()
    return done("Seats may act again.")


urlpatterns = [
    path("frame", alone, name="frame"),
    path("stop", stop, name="stop"),
    path("resume", resume, name="resume"),
]
