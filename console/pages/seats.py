"""The dashboard, and the pages for creating and managing a seat.

A seat's token appears only in the one response that issues it.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.confine import workspaces
from agents.confine.sandbox import discovery
from agents.core import headings, seats
from agents.errors import Invalid
from agents.fleet import tiles
from agents.models import Action, Seat
from agents.policy.decisions import Preset
from agents.remote import manage
from agents.reports import activity
from agents.states import SeatStatus
from console.api.seats import SeatChoices, SeatIn
from console.pages import away, forms, revisions, spend
from console.pages.frame import Nav
from console.pages.paging import Window
from console.pages.replies import done, go
from console.web.schemas import Json

NAV = Nav("Seats", "seats", "s")
TILES = 24
LATEST = 8

PRESETS = {
    Preset.READ_ONLY: "Reads the workspace and runs commands. Changes nothing.",
    Preset.ASK: "Asks before it changes a file or reaches the network.",
    Preset.AUTONOMOUS: "Changes the workspace freely, with undo. Asks to go outside.",
    Preset.DRAFT: "Works freely in a private copy, which you review and land. Asks to go outside.",
}
PERSONAL_KINDS = {"email": "E-mail addresses", "phone": "Phone numbers", "card": "Card numbers", "iban": "IBANs"}
WAITS = {300: "5 minutes", 3600: "1 hour", 8 * 3600: "8 hours", 24 * 3600: "1 day", 7 * 24 * 3600: "1 week"}


def dashboard(request: HttpRequest) -> HttpResponse:
    wanted, retired = request.GET.get("q", "").strip(), "retired" in request.GET
    among = seats.listed(retired=True).filter(status=SeatStatus.RETIRED) if retired else seats.listed()
    window = Window.of(request, among.filter(name__icontains=wanted), "name", TILES)
    is_front = not (wanted or retired or window.cursor)
    context = {
        # It is kept up to date from an address of its own.
        "away": away.summary() if is_front and "Seatwarden-Refresh" not in request.headers else None,
        "is_front": is_front,
        "agents": tiles.current() if is_front else [],
        "window": window,
        "tiles": activity.of(window.rows),
        "latest": headings.with_endings(Action.objects.order_by("-id"))[:LATEST],
        "chart": spend.chart(),
        "wanted": wanted,
        "retired": retired,
        "any_retired": Seat.objects.filter(status=SeatStatus.RETIRED).exists(),
    }
    return render(request, "seats/dashboard.html", context)


def new(request: HttpRequest) -> HttpResponse:
    preset = Preset.DRAFT if request.GET.get("preset") == Preset.DRAFT else Preset.ASK
    return render(request, "seats/new.html", {"presets": PRESETS, "preset": preset, "runners": manage.listed()})


def find_toolchains(request: HttpRequest) -> HttpResponse:
    return render(request, "seats/toolchains.html", {"found": _toolchains(request.GET.get("workspace", "").strip())})


@require_POST
def create(request: HttpRequest) -> HttpResponse:
    body = forms.checked(SeatIn, {"name": request.POST.get("name", "").strip(), **_choices(request.POST)})
    seat, token = seats.create(**body.model_dump(mode="json"))
    return render(request, "seats/created.html", _connecting(request, seat, token))


def _revision(seat: Seat) -> str:
    shown = (seat.preset, seat.approval_seconds, seat.private_hosts, seat.toolchains, seat.variables, seat.mask)
    return revisions.of(seat.chosen_workspace, seat.runner, seat.code_mode, *shown)


def seat_settings(request: HttpRequest, name: str) -> HttpResponse:
    seat = seats.get(name)
    context = {
        "personal_kinds": PERSONAL_KINDS,
        "presets": PRESETS,
        "preset": seat.preset,
        "revision": _revision(seat),
        "runners": manage.listed(),
        "waits": sorted(({seat.approval_seconds: f"{seat.approval_seconds} seconds"} | WAITS).items()),
        "found": [folder for folder in _toolchains(seat.chosen_workspace) if folder not in seat.toolchains],
        "variables": [f"{name}={value}" for name, value in seat.variables.items()],
    }
    return render(request, "seats/settings.html", context | _connecting(request, seat, "$SEATWARDEN_TOKEN"))


@require_POST
@revisions.required(lambda name: _revision(seats.get(name)))
def change(request: HttpRequest, name: str) -> HttpResponse:
    ticked = {"mask": request.POST.getlist("mask"), "code_mode": "code_mode" in request.POST}
    body = forms.checked(SeatChoices, _choices(request.POST) | ticked)
    seats.change(name, **body.model_dump(mode="json", exclude_unset=True))
    return done("Saved.")


@require_POST
def rotate(request: HttpRequest, name: str) -> HttpResponse:
    token = seats.rotate_token(name)
    return render(request, "seats/token.html", _connecting(request, seats.get(name), token))


@require_POST
def set_status(request: HttpRequest, name: str, setter: Callable[[str], Seat]) -> HttpResponse:
    setter(name)
    return done()


@require_POST
def retire(request: HttpRequest, name: str) -> HttpResponse:
    seats.retire(name)
    return go(reverse("seats-one", args=[name]))


def _choices(form: QueryDict) -> Json:
    choices: Json = {name: form[name] for name in ("preset", "approval_seconds") if name in form}
    choices["workspace"] = form.get("workspace", "").strip() or None
    choices["runner"] = form.get("runner")
    choices["toolchains"] = list(dict.fromkeys(forms.lines("\n".join(form.getlist("toolchains")))))
    choices["private_hosts"] = forms.lines(form.get("private_hosts", ""))
    variables = forms.lines(form.get("variables", ""))
    if not all("=" in line for line in variables):
        raise Invalid("bad_variables", "variables: write each on a line of its own, as NAME=value.")
    return choices | {"variables": dict(line.split("=", 1) for line in variables)}


def _toolchains(workspace: str) -> list[str]:
    # A path that is still being typed is no mistake yet.
    with suppress(Invalid):
        return discovery.discover(workspaces.check(workspace, settings.HOME))
    return []


def _connecting(request: HttpRequest, seat: Seat, token: str) -> dict[str, Any]:
    url = f"http://{request.get_host()}"
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    return {
        "seat": seat,
        "token": token,
        "url": url,
        "mcp": json.dumps({"mcpServers": {"seatwarden": server}}, indent=2),
    }


urlpatterns = [
    path("", dashboard, name="seats"),
    path("away", away.section, name="seats-away"),
    path("away/dismiss", away.dismiss, name="seats-away-dismiss"),
    path("new-seat", new, name="seats-new"),
    path("new-seat/toolchains", find_toolchains, name="seats-toolchains"),
    path("new-seat/create", create, name="seats-create"),
    path("seats/<name>/settings", seat_settings, name="seats-settings"),
    path("seats/<name>/change", change, name="seats-change"),
    path("seats/<name>/rotate", rotate, name="seats-rotate"),
    path("seats/<name>/pause", set_status, {"setter": seats.pause}, name="seats-pause"),
    path("seats/<name>/resume", set_status, {"setter": seats.resume}, name="seats-resume"),
    path("seats/<name>/retire", retire, name="seats-retire"),
]
