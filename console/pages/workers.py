"""The workers and queues section of Settings, and the banner that warns of a lane with no worker."""

from collections.abc import Iterator

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from agents.queue import dispatch
from console.pages.frame import Banner
from console.workers.overview import overview


def banners() -> Iterator[Banner]:
    if lanes := dispatch.unserved():
        text = f"No worker is running for: {', '.join(lanes)}. Those actions wait until you start `seatwarden worker`."
        yield Banner(text, route="settings", link="See the queues")


def state(request: HttpRequest) -> HttpResponse:
    return render(request, "settings/workers_state.html", {"work": overview()})


urlpatterns = [path("settings/workers", state, name="settings-workers")]
