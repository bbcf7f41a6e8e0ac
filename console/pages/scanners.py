"""The views for the Scanners section of the Settings page."""

import shlex

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import installation
from agents.errors import Invalid
from agents.scanners import manage
from console.api.scanners import ScannerIn, SignersIn
from console.pages import forms, revisions
from console.pages.replies import done


def _revision() -> str:
    return revisions.of(installation.current().scanner_signers)


def state(request: HttpRequest) -> HttpResponse:
    scanners = [each | {"line": shlex.join((each["program"], *each["args"]))} for each in manage.listing()]
    return render(request, "settings/scanners_state.html", {"scanners": scanners})


def signers(request: HttpRequest) -> HttpResponse:
    context = {"revision": _revision(), "signers": "\n".join(installation.current().scanner_signers)}
    return render(request, "settings/scanner_signers.html", context)


@require_POST
def add(request: HttpRequest) -> HttpResponse:
    try:
        program, *args = shlex.split(request.POST.get("program", "")) or [""]
    except ValueError:
        raise Invalid("bad_body", "program: a quote is not closed. Write it as you would in a shell.") from None
    typed = {field: request.POST.get(field, "").strip() for field in ScannerIn.model_fields}
    given = {field: value for field, value in (typed | {"program": program, "args": args}).items() if value}
    name = request.POST.get("name", "").strip()
    manage.put(name, forms.checked(ScannerIn, given).model_dump(exclude_none=True))
    return done(f"{name} now looks at each command.")


@require_POST
def remove(request: HttpRequest, name: str) -> HttpResponse:
    manage.remove(name)
    return done(f"{name} is removed.")


@require_POST
@revisions.required(_revision)
def set_signers(request: HttpRequest) -> HttpResponse:
    chosen = forms.checked(SignersIn, {"signers": forms.lines(request.POST.get("signers", ""))})
    return done("Each scanner needs a signed manifest." if manage.set_signers(chosen.signers) else "None is required.")


urlpatterns = [
    path("settings/scanners", state, name="settings-scanners"),
    path("settings/scanners/add", add, name="settings-scanner-add"),
    path("settings/scanners/signers", signers, name="settings-scanner-signers"),
    path("settings/scanners/signers/set", set_signers, name="settings-scanner-signers-set"),
    path("settings/scanners/<name>/remove", remove, name="settings-scanner-remove"),
]
