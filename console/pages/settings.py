"""The Settings page. Each template in `settings/sections/` is one section of it."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import installation
from agents.maintenance import retention
from audit import removal
from console.api.audit import Retention
from console.api.system import rotate_operator_token
from console.pages import phone, revisions
from console.pages.frame import Nav
from console.pages.replies import done, go
from console.storage import checks
from console.web import bodies

NAV = Nav("Settings", "settings", "t")


def _proxy_revision() -> str:
    return revisions.of(installation.current().proxy)


def _retention_revision() -> str:
    return revisions.of(removal.keep_days())


def index(request: HttpRequest) -> HttpResponse:
    context = {
        "proxy_revision": _proxy_revision(),
        "retention_revision": _retention_revision(),
        "data_folder": settings.HOME,
        "postgresql": settings.DATABASE_URL and checks.place(),
        "proxy": installation.current().proxy,
        "keep_days": removal.keep_days(),
        "working_days": retention.LIFETIME.days,
        "working_bytes": retention.MAX_BYTES,
    }
    return render(request, "settings/index.html", context | phone.context(request))


@require_POST
@revisions.required(_proxy_revision)
def set_proxy(request: HttpRequest) -> HttpResponse:
    url = request.POST.get("url", "").strip()
    installation.set_proxy(url)
    return done("Requests now go through the proxy." if url else "Requests now go out directly.")


@require_POST
@revisions.required(_retention_revision)
def set_retention(request: HttpRequest) -> HttpResponse:
    days = bodies.validate(Retention, {"days": request.POST.get("days") or None}).days
    removal.set_keep_days(days)
    return done(f"Events move to archives after {days} days." if days else "Every event stays in the database.")


@require_POST
def rotate_token(request: HttpRequest) -> HttpResponse:
    rotate_operator_token(request)
    return go("/signin")


urlpatterns = [
    *phone.urlpatterns,
    path("settings", index, name="settings"),
    path("settings/proxy", set_proxy, name="settings-proxy"),
    path("settings/retention", set_retention, name="settings-retention"),
    path("settings/token", rotate_token, name="settings-token"),
]
