"""Serves the static files from memory. Their URLs hold a digest of them all, so a browser may cache them forever."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.views.decorators.http import require_safe

FOLDER = Path(__file__).parent.parent / "static"
TYPES = {".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
CACHE_FOREVER = "public, max-age=31536000, immutable"


def url(name: str) -> str:
    return f"/static/{_version()}/{name}"


@require_safe
def serve(request: HttpRequest, version: str, name: str) -> HttpResponse:
    if name not in _contents():
        return HttpResponseNotFound()
    headers = {"Cache-Control": CACHE_FOREVER} if version == _version() else {}
    return HttpResponse(_contents()[name], content_type=TYPES[Path(name).suffix], headers=headers)


@cache
def _contents() -> dict[str, bytes]:
    own = {
        path.relative_to(FOLDER).as_posix(): path.read_bytes()
        for path in sorted(FOLDER.rglob("*"))
        if path.suffix in TYPES
    }
    parts = [own.pop(name) for name in list(own) if name.endswith(".css")]
    htmx = files("django_htmx").joinpath("static/django_htmx/htmx-2.min.js").read_bytes()
    return own | {"console.css": b"\n".join(parts), "htmx.js": htmx}


@cache
def _version() -> str:
    return hashlib.sha256(b"".join(_contents().values())).hexdigest()[:12]
