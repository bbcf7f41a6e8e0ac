"""Serves each page in the time zone of the operator's browser, which the page's script names in a cookie."""

import functools
from datetime import UTC
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone

from audit import zones
from audit.errors import BadSearch
from console.pages.replies import View

COOKIE = "zone"


def in_operators_zone(view: View) -> View:
    """Within the view, Django's current time zone is the operator's, and so its `date` filter's too."""

    @functools.wraps(view)
    def zoned(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            zone = zones.named(request.COOKIES.get(COOKIE, "UTC"))
        except BadSearch:
            zone = UTC
        with timezone.override(zone):
            return view(request, **arguments)

    return zoned
