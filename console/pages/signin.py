"""The sign-in and sign-out views. `console.web.signins` explains why each sign-in has its own path."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from console.pages.replies import go, pass_of
from console.web import signins

LINK_REFUSED = "That link has been used or has lapsed. Run `seatwarden open` for a new one."
TOKEN_REFUSED = "That is not the operator token. `seatwarden token` prints it."


@require_GET
def by_link(request: HttpRequest, code: str) -> HttpResponse:
    issued = signins.by_link(code)
    return _enter(request, issued) if issued else _form(request, LINK_REFUSED)


@require_http_methods(["GET", "HEAD", "POST"])
def by_token(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request)
    issued = signins.by_token(request.POST.get("token", ""))
    return _enter(request, issued) if issued else _form(request, TOKEN_REFUSED)


def check(request: HttpRequest) -> HttpResponse:
    """Lets the sign-in page try the key that this browser remembers."""
    return JsonResponse(bool(pass_of(request)), safe=False)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    reply = go("/signin")
    if shown := pass_of(request):
        signins.end(shown.key)
        reply.delete_cookie(signins.COOKIE, path=shown.path)
    return reply


def _form(request: HttpRequest, refusal: str = "") -> HttpResponse:
    context = {"refusal": refusal, "next": _destination(request)}
    return render(request, "signin.html", context, status=403 if refusal else 200)


def _enter(request: HttpRequest, issued: signins.SignInCredentials) -> HttpResponse:
    reply = HttpResponseRedirect(issued.path + _destination(request), status=303)
    reply.set_cookie(
        signins.COOKIE, issued.cookie, max_age=signins.LIFETIME, path=issued.path, httponly=True, samesite="Lax"
    )
    return reply


def _destination(request: HttpRequest) -> str:
    """What follows the sign-in's own path, and so cannot name another site."""
    return request.GET.get("next", "").lstrip("/")


urlpatterns = [path("signout", sign_out, name="signout")]
