"""The sections of Settings for the tunnel, the QR code that signs a phone in, and the browsers that are signed in."""

import segno
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import own_ports
from console.api.signins import TunnelIn, create_tunnel_link, set_tunnel
from console.pages import revisions
from console.pages.replies import done, pass_of
from console.web import signins, tunnel


def _revision() -> str:
    return revisions.of(tunnel.address())


def context(request: HttpRequest) -> dict[str, object]:
    """What the Settings page needs for these sections."""
    shown, browsers = pass_of(request), signins.browsers()
    return {
        "tunnel": tunnel.address(),
        "tunnel_revision": _revision(),
        "console_port": own_ports.console(),
        "browsers": browsers,
        "newest_signin": max((browser.created for browser in browsers), default=None),
        "this_browser": shown and signins.browser_of(shown),
    }


@require_POST
@revisions.required(_revision)
def save(request: HttpRequest) -> HttpResponse:
    url = set_tunnel(request, TunnelIn(url=request.POST.get("url", "")))["url"]
    return done(f"The pages now also answer at {url}." if url else "The tunnel is off, and its sign-ins have ended.")


@require_POST
def code(request: HttpRequest) -> HttpResponse:
    link = create_tunnel_link(request)
    # Dark on white in either theme, since not every camera reads an inverted code.
    picture = segno.make_qr(link["url"]).svg_inline(light="#fff", omitsize=True)
    return render(request, "settings/code.html", link | {"picture": picture, "minutes": link["seconds"] // 60})


@require_POST
def end(request: HttpRequest, browser_id: str) -> HttpResponse:
    signins.end(browser_id)
    return done("That browser is signed out.")


urlpatterns = [
    path("settings/tunnel", save, name="settings-tunnel"),
    path("settings/tunnel/code", code, name="settings-tunnel-code"),
    path("settings/signins/<browser_id>/end", end, name="settings-signin-end"),
]
