"""The HTTPS address of the operator's own tunnel, through which a phone reaches the pages. By default there is none.

The console still listens on loopback only. `console.web.guard` decides which requests have come through the tunnel.
"""

from django.http import HttpRequest

from agents.confine.egress.urls import parse_url
from agents.core import own_ports
from agents.errors import Conflict, Invalid, Refused
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from console.models import Tunnel
from console.web import signins
from console.web.problems import HttpProblem

# The scope's key for the tunnel's address, on a request that came through it.
SCOPE_KEY = "tunnel"

_EXAMPLE = "such as https://laptop.example.ts.net"


def address() -> str:
    """Its origin as a browser writes it, or an empty string."""
    return Tunnel.objects.values_list("address", flat=True).first() or ""


@transactional
def set_address(url: str) -> None:
    """An empty URL turns the tunnel off. Any change ends the sign-ins that were made through it."""
    origin = _origin(url.strip()) if url.strip() else ""
    if origin == address():
        return
    Tunnel.objects.all().delete()
    if origin:
        Tunnel.objects.create(address=origin)
    summary = f"answer through the tunnel at {origin}" if origin else "turn the tunnel off"
    record(EventName.SETTINGS_CHANGED, actor=Actor.OPERATOR, payload={"summary": summary, "tunnel": origin})
    signins.end_tunnelled()


def new_link() -> str:
    """The URL of a link that signs in once, and only through the tunnel."""
    if not (origin := address()):
        raise Conflict("no_tunnel", "No tunnel is named. Give its address in Settings, or to `seatwarden tunnel`.")
    return origin + signins.new_link(origin)


def of_request(request: HttpRequest) -> str:
    """The tunnel's address if the request came through it, or else an empty string."""
    return str(request.scope.get(SCOPE_KEY, ""))  # type: ignore[attr-defined]


def require_local(request: HttpRequest, task: str) -> None:
    if of_request(request):
        raise HttpProblem(403, "local_only", f"You cannot {task} through the tunnel. Do it on the console's machine.")


def _origin(text: str) -> str:
    try:
        url = parse_url(text if "://" in text else f"https://{text}")
    except Refused:
        raise Invalid("bad_tunnel", f"url: give an HTTPS address with no user name, {_EXAMPLE}.") from None
    if url.scheme != "https":
        raise Invalid("bad_tunnel", f"url: a sign-in must not travel over plain HTTP. Give an HTTPS one, {_EXAMPLE}.")
    if url.path != "/" or url.query:
        raise Invalid("bad_tunnel", f"url: the tunnel must serve the console at its root. Give just {url.origin}.")
    if url.host.is_loopback and url.port in own_ports.current():
        raise Invalid("bad_tunnel", f"url: that port is the console's own. Give the tunnel's address, {_EXAMPLE}.")
    return url.origin
