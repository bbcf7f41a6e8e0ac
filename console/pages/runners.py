"""The runners page, which lists runners with what each allows, and pairs, moves, revokes and removes them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.remote import manage, polling
from console.api.runners import AddressIn, RunnerIn, runner_reply
from console.pages import forms
from console.pages.frame import Banner, Nav
from console.pages.replies import done

NAV = Nav("Runners", "runners", "m")


def banners() -> list[Banner]:
    return [
        Banner(f"The receipts of the runner {runner.name} do not add up.", "bad", "runners", "Look into it")
        for runner in manage.listed().filter(revoked=None).exclude(broken="")
    ]


def index(request: HttpRequest) -> HttpResponse:
    return render(request, "runners/index.html", {"runners": list(map(runner_reply, manage.listed()))})


@require_POST
def pair(request: HttpRequest) -> HttpResponse:
    body = forms.checked(RunnerIn, {field: request.POST.get(field, "").strip() for field in RunnerIn.model_fields})
    return done(f"Paired with {manage.pair(body.name, body.address, body.code).name}.")


@require_POST
def check(request: HttpRequest, name: str) -> HttpResponse:
    return done(f"{name} is {polling.visit(name).status}.")


@require_POST
def move(request: HttpRequest, name: str) -> HttpResponse:
    body = forms.checked(AddressIn, {"address": request.POST.get("address", "")})
    return done(f"{name} is {manage.move(name, body.address).status}.")


@require_POST
def revoke(request: HttpRequest, name: str) -> HttpResponse:
    heard = manage.revoke(name).acknowledged
    return done(
        "Revoked, and the runner has acknowledged it." if heard else "Revoked. The runner is yet to hear of it."
    )


@require_POST
def remove(request: HttpRequest, name: str) -> HttpResponse:
    manage.remove(name)
    return done(f"Removed {name}.")


urlpatterns = [
    path("runners", index, name="runners"),
    path("new-runner", pair, name="runners-pair"),
    path("runners/<name>/check", check, name="runners-check"),
    path("runners/<name>/move", move, name="runners-move"),
    path("runners/<name>/revoke", revoke, name="runners-revoke"),
    path("runners/<name>/remove", remove, name="runners-remove"),
]
