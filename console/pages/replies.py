"""The sign-in check and the response helpers that all page views share.

A page is served only to the signed-in operator, and an error is shown beside whatever caused it.
"""

import functools
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh, trigger_client_event

from agents.errors import NotFound
from console.local.escape import visible
from console.pages import advice, repeats
from console.web import problems, signins
from console.web.cookie_auth import PASS

View = Callable[..., HttpResponseBase]


def pass_of(request: HttpRequest) -> signins.SignInCredentials | None:
    shown: signins.SignInCredentials | None = request.scope.get(PASS)  # type: ignore[attr-defined]
    return shown


def guarded(view: View) -> View:
    @functools.wraps(view)
    def for_the_operator(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not pass_of(request):
            return _to_signin(request)
        try:
            return repeats.once(request, lambda: view(request, **arguments))
        except Exception as error:
            return _explain(request, error)

    return for_the_operator


def done(message: str = "", **detail: object) -> HttpResponse:
    """The reply to a change: the page stays, its live regions are read again, and the message shows for a moment."""
    return trigger_client_event(HttpResponse(status=204), "done", {"message": visible(message), **detail})


def problem(message: str, **detail: object) -> HttpResponse:
    """The reply to a refused change. Nothing is swapped, so nothing typed is lost."""
    shown = visible(advice.for_page(message))
    return trigger_client_event(HttpResponse(status=204), "problem", {"message": shown, **detail})


def go(url: str) -> HttpResponse:
    """The reply to a change that leads to another page."""
    return HttpResponseClientRedirect(url)


def no_such_page(request: HttpRequest) -> HttpResponse:
    raise NotFound("no_such_page", "There is no page at this address. Pick one from the menu.")


def _to_signin(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponseClientRefresh()
    return HttpResponseRedirect(f"/signin?{urlencode({'next': request.get_full_path_info()})}")


def _explain(request: HttpRequest, error: Exception) -> HttpResponse:
    found = problems.describe(error)
    if "HX-Request" in request.headers:
        return problem(found["detail"])
    if "Seatwarden-Refresh" in request.headers and found["status"] == 404:
        # What the page shows has just been deleted, perhaps by this very page, which is on its way elsewhere.
        return HttpResponse(status=204)
    # The frame reads the database, which may be the very thing that failed.
    template = "problem.html" if found["status"] < 500 else "broken.html"
    return render(request, template, {"problem": found}, status=found["status"])
