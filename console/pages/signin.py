"""The sign-in and sign-out views. `console.web.signins` explains why each sign-in has its own path."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from agents import tokens
from console.pages.replies import go, pass_of
from console.web import devices, signins, tunnel

# It tells which sign-ins are one browser's, so that signing out ends them all. It lets nobody in.
MARK_COOKIE = "seatwarden-browser"

LINK_REFUSED = "That link has been used or has lapsed. Run `seatwarden open` for a new one."
CODE_REFUSED = "That code has been used, has lapsed, or is not for this address. Show a new one."
TOKEN_REFUSED = "That is not the operator token. `seatwarden token` prints it."
NO_TOKENS = "The operator token is not accepted through the tunnel."
HIDDEN_PROXY = (
    "This link is for the tunnel, and the console cannot tell that you came through it. Have the proxy keep the "
    "`Host` header or send `X-Forwarded-Host`, then open the link again."
)


@require_http_methods(["GET", "POST"])
def by_link(request: HttpRequest, code: str) -> HttpResponse:
    visitor, made_for = _visitor(request), signins.tunnel_of_link(code)
    if made_for and not visitor.tunnel:
        return _form(request, HIDDEN_PROXY)
    if made_for and request.method == "GET":
        # A scanner or a chat fetches a link to preview it, which must neither spend it nor sign that program in.
        return render(request, "signin.html", {"confirming": True})
    if issued := signins.by_link(code, visitor):
        return _enter(request, issued, visitor)
    return _form(request, CODE_REFUSED if visitor.tunnel else LINK_REFUSED)


@require_http_methods(["GET", "HEAD", "POST"])
def by_token(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request)
    visitor = _visitor(request)
    if issued := signins.by_token(request.POST.get("token", ""), visitor):
        return _enter(request, issued, visitor)
    return _form(request, NO_TOKENS if visitor.tunnel else TOKEN_REFUSED)


def check(request: HttpRequest) -> HttpResponse:
    """Lets the sign-in page try the key that this browser remembers."""
    return JsonResponse(bool(pass_of(request)), safe=False)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    reply = go("/signin")
    if shown := pass_of(request):
        signins.end(signins.browser_of(shown))
        reply.delete_cookie(signins.COOKIE, path=shown.path)
    return reply


def _form(request: HttpRequest, refusal: str = "") -> HttpResponse:
    context = {"refusal": refusal, "next": _destination(request)}
    return render(request, "signin.html", context, status=403 if refusal else 200)


def _visitor(request: HttpRequest) -> signins.Visitor:
    device = devices.name(request.headers.get("User-Agent", ""))
    return signins.Visitor(request.COOKIES.get(MARK_COOKIE) or tokens.new(), device, tunnel.of_request(request))


def _enter(request: HttpRequest, issued: signins.SignInCredentials, visitor: signins.Visitor) -> HttpResponse:
    reply = HttpResponseRedirect(issued.path + _destination(request), status=303)
    for name, value, scope in ((signins.COOKIE, issued.cookie, issued.path), (MARK_COOKIE, visitor.mark, "/signin")):
        reply.set_cookie(
            name, value, max_age=signins.LIFETIME, path=scope, secure=bool(issued.tunnel), httponly=True, samesite="Lax"
        )
    return reply


def _destination(request: HttpRequest) -> str:
    """What follows the sign-in's own path, and so cannot name another site."""
    return request.GET.get("next", "").lstrip("/")


urlpatterns = [path("signout", sign_out, name="signout")]
