"""The views for the WebAssembly tools in Settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import seats
from agents.errors import Invalid
from agents.wasm import manage
from agents.wasm.manifest import MAX_LENGTH
from console.api.wasm import module_reply
from console.pages.replies import done
from vault.secretfiles import text_of


def section(request: HttpRequest) -> HttpResponse:
    context = {"modules": [module_reply(module) for module in manage.listed()], "seats": seats.listed()}
    return render(request, "settings/wasm.html", context)


@require_POST
def install(request: HttpRequest) -> HttpResponse:
    toml = text_of(_upload(request, "manifest"))
    if not 0 < len(toml) <= MAX_LENGTH:
        raise Invalid("bad_manifest", f"manifest: choose a TOML file of up to {MAX_LENGTH:,} characters.")
    module = manage.install(toml, _upload(request, "module"), request.POST.getlist("seats"), "replace" in request.POST)
    return done(f"Installed {module.name}.")


@require_POST
def remove(request: HttpRequest, name: str) -> HttpResponse:
    manage.remove(name)
    return done("Removed.")


def _upload(request: HttpRequest, field: str) -> bytes:
    if not (upload := request.FILES.get(field)):
        raise Invalid("bad_body", f"{field}: choose a file.")
    return bytes(upload.read())


urlpatterns = [
    path("settings/wasm", section, name="settings-wasm"),
    path("settings/wasm/install", install, name="settings-wasm-install"),
    path("settings/wasm/<name>/remove", remove, name="settings-wasm-remove"),
]
