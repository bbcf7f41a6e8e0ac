"""The pages for adding connectors, and for reviewing and trusting their tools.

The trust form is never refreshed in place, so its digest always matches the definitions that were shown.
"""

import json
import shlex
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_POST

from agents.confine.egress.hosts import parse_host
from agents.connectors import catalog, manage, trust
from agents.connectors.catalog import Entry, State
from agents.connectors.definitions import Kind
from agents.connectors.health import Connection
from agents.core import seats
from agents.errors import Invalid
from console.api.connectors import ConnectorChoices, ConnectorIn, TrustIn, connector_reply, create, summary_reply
from console.pages import revisions
from console.pages.frame import Banner, Nav
from console.pages.replies import go
from console.web import bodies, problems, tunnel
from console.web.schemas import Json

NAV = Nav("Connectors", "connectors", "c")
TONES = {Connection.IDLE: "", Connection.CONNECTED: "ok", Connection.UNAUTHORIZED: "wait", Connection.FAILING: "bad"}
LEAVE_OUT = "held"


def banners() -> list[Banner]:
    current = catalog.current()
    changed = {entry.connector.name for entry in (*current.by_name.values(), *current.content) if _was_altered(entry)}
    if not changed:
        return []
    message = f"What you trusted of {', '.join(sorted(changed))} was changed, renamed or removed, and is held."
    return [Banner(message, "wait", "connectors", "Review")]


def _was_altered(entry: Entry) -> bool:
    """A renamed tool is one that is withdrawn and one that is new. Resources come and go as a matter of course."""
    return entry.state is State.CHANGED or (entry.state is State.WITHDRAWN and entry.kind is not Kind.RESOURCE)


def _settings_revision(name: str) -> str:
    return revisions.of(*(getattr(catalog.get(name), setting) for setting in ("id", *manage.SETTINGS)))


def _trust_revision(name: str) -> str:
    return revisions.of(catalog.get(name).pins, catalog.get(name).declined)


def index(request: HttpRequest) -> HttpResponse:
    connectors = [_shown(summary_reply(each)) for each in catalog.current().connectors.values()]
    return render(request, "connectors/index.html", {"connectors": connectors, "seats": _seat_names()})


def one(request: HttpRequest, name: str) -> HttpResponse:
    # Taken first, so that a change made meanwhile leaves the forms stale.
    shown = {"revision": _settings_revision(name), "trust_revision": _trust_revision(name)}
    connector = _shown(connector_reply(catalog.get(name)))
    tools = [tool | {"facts": _facts(tool["definition"])} for tool in (*connector["tools"], *connector["content"])]
    held = [tool for tool in tools if tool["state"] in (State.NEW, State.CHANGED)]
    settled = [tool for tool in tools if tool["state"] in (State.TRUSTED, State.WITHDRAWN)]
    # A retired seat stays on the list, since saving it empty would open the connector to every seat.
    choices = sorted({*_seat_names(), *connector["seats"]})
    context = {"connector": connector, "held": held, "settled": settled, "seats": choices}
    undecided = any(not tool["declined"] for tool in held)
    return render(request, "connectors/one.html", context | shown | {"undecided": undecided})


@require_POST
def add(request: HttpRequest) -> HttpResponse:
    body = bodies.validate(ConnectorIn, {"name": request.POST.get("name", "").strip(), **_choices(request)})
    return _go_to(create(body).name)


@require_POST
@revisions.required(_settings_revision)
def change(request: HttpRequest, name: str) -> HttpResponse:
    manage.change(name, **bodies.validate(ConnectorChoices, _choices(request)).model_dump())
    return _go_to(name)


@require_POST
def confine(request: HttpRequest, name: str) -> HttpResponse:
    manage.change(name, confined=True)
    return _go_to(name)


@require_POST
def allow(request: HttpRequest, name: str) -> HttpResponse:
    connector, host = catalog.get(name), parse_host(request.POST.get("host", ""))
    manage.change(name, approved_hosts=[*connector.approved_hosts, str(host)])
    return _go_to(name)


@require_POST
def check(request: HttpRequest, name: str) -> HttpResponse:
    manage.check(name)
    return _go_to(name)


@require_POST
@revisions.required(_trust_revision)
def pin(request: HttpRequest, name: str) -> HttpResponse:
    chosen = {key.removeprefix("tool:"): request.POST[key] for key in request.POST if key.startswith("tool:")}
    fields = {
        "digest": request.POST.get("digest", "none"),
        "access": {tool: access for tool, access in chosen.items() if access != LEAVE_OUT},
        "leave_out": [tool for tool, access in chosen.items() if access == LEAVE_OUT],
    }
    body = bodies.validate(TrustIn, fields)
    trust.trust(name, body.access, body.digest, body.leave_out)
    return _go_to(name)


@require_POST
def sign_in(request: HttpRequest, name: str) -> HttpResponse:
    # The service sends the browser back to a loopback address.
    tunnel.require_local(request, "sign in to a connector")
    url = manage.begin_sign_in(name, f"http://{request.get_host()}")
    return render(request, "connectors/sign_in.html", {"url": url, "host": urlsplit(url).hostname})


@require_POST
def remove(request: HttpRequest, name: str) -> HttpResponse:
    manage.remove(name)
    return go(reverse("connectors"))


@require_GET
def signed_in(request: HttpRequest, issuer: str) -> HttpResponse:
    """Where an authorization server sends the browser back. The flow's secret `state` is what lets the request in."""
    try:
        connector = manage.finish_sign_in(request.build_absolute_uri())
    except problems.EXPECTED as error:
        problem = problems.describe(error)
        return render(request, "broken.html", {"problem": problem}, status=problem["status"])
    return render(request, "connectors/signed_in.html", {"name": connector.name})


def _go_to(name: str) -> HttpResponse:
    return go(reverse("connectors-one", args=[name]))


def _seat_names() -> list[str]:
    return [seat.name for seat in seats.listed()]


def _facts(definition: Json) -> list[tuple[str, str]]:
    """All of a definition but its name and description: a row for each argument, then one for each other part."""
    rest = {key: value for key, value in definition.items() if key not in ("name", "description")}
    arguments: Json = {}
    if isinstance(rest.get("inputSchema"), dict):
        schema = rest["inputSchema"] = dict(rest["inputSchema"])
        arguments = schema.pop("properties") if isinstance(schema.get("properties"), dict) else {}
    if "uri" in rest or "uriTemplate" in rest:
        rest = {"name": definition["name"]} | rest
    rows = [(f"argument {name}", value) for name, value in arguments.items()]
    return [(label, _in_words(value)) for label, value in (*rows, *rest.items())]


def _in_words(value: object, nested: bool = False) -> str:
    if isinstance(value, dict):
        words = " · ".join(f"{key}: {_in_words(item, nested=True)}" for key, item in value.items())
        return f"({words})" if nested else words
    if isinstance(value, list):
        return ", ".join(_in_words(item, nested=True) for item in value)
    return value if isinstance(value, str) else json.dumps(value)


def _shown(reply: Json) -> Json:
    lines = [f"{name}: {value}" for name, value in reply["headers"].items()]
    lines += [f"{name}={value}" for name, value in reply["env"].items()]
    upstream = reply["url"] or shlex.join(reply["command"])
    return reply | {"upstream": upstream, "lines": "\n".join(lines), "tone": TONES[reply["health"]["status"]]}


def _choices(request: HttpRequest) -> Json:
    form = request.POST
    upstream = form.get("upstream", "").strip()
    choices: Json = {"seats": form.getlist("seats"), "cwd": form.get("cwd", "").strip()}
    if timeout := form.get("timeout_seconds"):
        choices["timeout_seconds"] = timeout
    if "://" in upstream.partition(" ")[0]:
        return choices | {"url": upstream, "headers": _pairs(form.get("lines", ""), ":")}
    choices |= {"confined": "unconfined" not in form, "real_keys": "real_keys" in form}
    for setting in ("folders", "read_only_folders", "hosts", "approved_hosts"):
        choices[setting] = [line.strip() for line in form.get(setting, "").splitlines() if line.strip()]
    try:
        return choices | {"command": shlex.split(upstream), "env": _pairs(form.get("lines", ""), "=")}
    except ValueError:
        raise Invalid("bad_command", "upstream: a quote or backslash is left open. Close it.") from None


def _pairs(text: str, separator: str) -> dict[str, str]:
    parts = [line.partition(separator) for line in text.splitlines() if line.strip()]
    if not all(found for _, found, _ in parts):
        raise Invalid("bad_lines", f"lines: write each as NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}


urlpatterns = [
    path("connectors", index, name="connectors"),
    path("connectors-add", add, name="connectors-add"),
    path("connectors/<name>", one, name="connectors-one"),
    path("connectors/<name>/change", change, name="connectors-change"),
    path("connectors/<name>/confine", confine, name="connectors-confine"),
    path("connectors/<name>/allow", allow, name="connectors-allow"),
    path("connectors/<name>/check", check, name="connectors-check"),
    path("connectors/<name>/trust", pin, name="connectors-trust"),
    path("connectors/<name>/sign-in", sign_in, name="connectors-sign-in"),
    path("connectors/<name>/remove", remove, name="connectors-remove"),
]
