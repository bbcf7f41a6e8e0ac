from django.http import Http404, HttpRequest, HttpResponse
from django.urls import include, path, re_path

from console.api.root import api, problem_reply
from console.pages import connectors


def no_such_route(request: HttpRequest) -> HttpResponse:
    return problem_reply(request, Http404())


urlpatterns = [
    path("api/v1/", api.urls),
    re_path("^api/", no_such_route),
    path("oauth/<issuer>/callback", connectors.signed_in),
    path("", include("console.pages.urls")),
]
