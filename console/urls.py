"""Django's root URL configuration."""

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.http import require_safe

from agents.core import installation
from console.api.root import Bearer, api, problem_reply
from console.pages import connectors
from console.web.exchange import bearer


def no_such_route(request: HttpRequest) -> HttpResponse:
    return problem_reply(request, Http404())


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not installation.is_scraper(bearer(request.headers.get("Authorization", ""))):
            Bearer()(request)
        from console.api.metrics import reply

        return reply()
    except Exception as error:
        return problem_reply(request, error)


urlpatterns = [
    path("metrics", metrics),
    path("api/v1/", api.urls),
    re_path("^api/", no_such_route),
    path("oauth/<issuer>/callback", connectors.signed_in),
    path("", include("console.pages.urls")),
]
