"""The views for the kept logins in a seat's settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.computer import site_logins
from agents.core import seats
from console.api.logins import LoginsIn
from console.pages import forms
from console.pages.replies import done
from vault import store


def kept(request: HttpRequest, name: str) -> HttpResponse:
    sealed = store.sealed()
    context = {"name": name, "sealed": sealed, "logins": [] if sealed else site_logins.listing(seats.get(name))}
    return render(request, "computer/kept_logins.html", context)


@require_POST
def copy(request: HttpRequest, name: str) -> HttpResponse:
    sites = request.POST.get("sites", "").replace(",", " ").split()
    chosen = forms.checked(LoginsIn, {"sites": sites or None, "profile": request.POST.get("profile", "").strip()})
    result = site_logins.copy_from_chrome(seats.get(name), chosen.sites, chosen.profile)
    related = f" Not copied: {', '.join(result['related'])}." if result["related"] else ""
    return done(f"Copied the logins of {', '.join(each['site'] for each in result['copied'])}.{related}")


@require_POST
def forget(request: HttpRequest, name: str, site: str) -> HttpResponse:
    site_logins.forget(seats.get(name), site)
    return done("Forgotten.")


urlpatterns = [
    path("seats/<name>/logins", kept, name="seats-logins"),
    path("seats/<name>/logins/copy", copy, name="seats-logins-copy"),
    path("seats/<name>/logins/<site>/forget", forget, name="seats-login-forget"),
]
