"""Assembles the operator's REST API. Every route needs the operator's token unless it says otherwise."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from importlib import import_module
from importlib.metadata import version
from typing import Any

import orjson
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.decorators import async_only_middleware
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from ninja.responses import NinjaJSONEncoder
from ninja.security import HttpBearer

from agents.errors import Invalid, NotFound
from audit.items import iso
from console.api import openapi
from console.web import bearer_auth, bodies, problems
from console.web.cookie_auth import PASS
from console.web.exchange import bearer

ROUTERS = (
    "actions",
    "approvals",
    "seats",
    "runs",
    "drafts",
    "landings",
    "launches",
    "progress",
    "comments",
    "providers",
    "profiles",
    "memory",
    "schedules",
    "policy",
    "audit",
    "secrets",
    "vault",
    "connectors",
    "wasm",
    "comfy",
    "computers",
    "scripts",
    "logins",
    "scanners",
    "runners",
    "hooks",
    "push",
    "chat",
    "signins",
    "workers",
    "system",
)

AsyncView = Callable[[HttpRequest], Awaitable[HttpResponse]]


class Bearer(HttpBearer):
    def __call__(self, request: HttpRequest) -> bool:
        return self.authenticate(request, bearer(request.headers.get("Authorization", "")))

    def authenticate(self, request: HttpRequest, token: str) -> bool:
        if not request.scope.get(PASS):  # type: ignore[attr-defined]
            bearer_auth.require_operator(token)
        return True


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return bodies.parse(request.body)


class Encoder(NinjaJSONEncoder):
    def default(self, o: Any) -> Any:
        return iso(o) if isinstance(o, datetime) else super().default(o)


class Renderer(JSONRenderer):
    encoder_class = Encoder


class Api(NinjaAPI):
    def get_openapi_schema(self, **kwargs: Any) -> Any:
        return openapi.completed(super().get_openapi_schema(**kwargs))


api = Api(
    title="Seatwarden",
    version=version("seatwarden"),
    auth=Bearer(),
    parser=StrictParser(),
    renderer=Renderer(),
    docs_url=None,
)
for name in ROUTERS:
    api.add_router("", import_module(f"console.api.{name}").router, tags=[name])


def problem_reply(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, ValidationError):
        # Ninja's locations begin with where the field was and, in a body, the view's name for it.
        faults = [fault | {"loc": fault["loc"][2 if fault["loc"][0] == "body" else 1 :]} for fault in error.errors]
        error = Invalid("bad_body", Invalid.describe(faults))
    elif isinstance(error, HttpError) and error.__cause__:
        error = error.__cause__
    elif isinstance(error, Http404):
        error = NotFound("no_such_route", "There is no such route. /api/v1/openapi.json lists them.")
    problem = problems.describe(error)
    return HttpResponse(orjson.dumps(problem), status=problem["status"], headers=problems.headers(problem["status"]))


@async_only_middleware
def wrong_method_as_problem(view: AsyncView) -> AsyncView:
    """Middleware, since ninja answers a wrong method in plain text without asking any handler.

    Were it synchronous, its thread would wait on the event loop, and once that has stopped keep the process alive.
    """

    async def middleware(request: HttpRequest) -> HttpResponse:
        reply = await view(request)
        if reply.status_code != 405:
            return reply
        problem = problem_reply(request, problems.HttpProblem(405, "wrong_method", f"Use {reply['Allow']} here."))
        problem["Allow"] = reply["Allow"]
        return problem

    return middleware


for kind in (Exception, ValidationError, HttpError, Http404):
    api.add_exception_handler(kind, problem_reply)
