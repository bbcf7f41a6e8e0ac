"""The section of Settings for push notifications."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.errors import Conflict
from console.live import push
from console.pages.replies import done


def state(request: HttpRequest) -> HttpResponse:
    return render(request, "settings/push_state.html", {"on": push.configured()})


@require_POST
def save(request: HttpRequest) -> HttpResponse:
    push.configure(request.POST.get("urls", "").split())
    return done("Push is on.")


@require_POST
def test(request: HttpRequest) -> HttpResponse:
    if failed := [delivery.service for delivery in push.send_test() if not delivery.delivered]:
        raise Conflict(
            "push_failed", f"The message did not reach {', '.join(failed)}. Check the URL and save it again."
        )
    return done("The test message is delivered.")


@require_POST
def turn_off(request: HttpRequest) -> HttpResponse:
    push.turn_off()
    return done("Push is off.")


urlpatterns = [
    path("settings/push", state, name="settings-push"),
    path("settings/push/save", save, name="settings-push-save"),
    path("settings/push/test", test, name="settings-push-test"),
    path("settings/push/off", turn_off, name="settings-push-off"),
]
