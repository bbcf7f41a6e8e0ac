"""Shows the operator a server that runs in a draft, on a loopback port of its own.

The pages are the agent's, so each gets a content policy that lets it load from and send to its own origin only. The
server gets no cookie that it did not set, since a browser sends the cookies of every local port to every other.
"""

import re
import socket
import threading
from collections.abc import Sequence

import h11

from agents.confine.egress.forwarding import Headers, Peer, forward, upgrade
from agents.confine.egress.hosts import Host, parse_host
from agents.confine.egress.proxy import Proxy
from agents.confine.reach import Reach
from agents.drafts import lifecycle, live
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict, Refused, TooMany
from agents.states import Actor
from audit.events import EventName

WARNING = (
    "A preview runs the agent's scripts in your browser. They can load from and send to the preview only, "
    "but a link, a redirect or WebRTC can still carry data to another site."
)
MAX_PER_DRAFT = 16
MAX_COOKIES = 200
OWN_NAMES = ("127.0.0.1", "localhost")
CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; connect-src 'self' ws://{host} data: blob:; "
    "form-action 'self'; base-uri 'self'; frame-ancestors 'self'"
)
# These would have the browser report to another site, or act on what the operator's other local servers have stored.
_DROPPED = re.compile(
    rb"content-security-policy.*|report-to|reporting-endpoints|nel|clear-site-data|alt-svc|speculation-rules"
    rb"|access-control-.*|x-dns-prefetch-control|referrer-policy|cross-origin-(opener|resource)-policy"
)
_ADDED = (
    (b"X-DNS-Prefetch-Control", b"off"),
    (b"Referrer-Policy", b"same-origin"),
    (b"Cross-Origin-Opener-Policy", b"same-origin"),
    (b"Cross-Origin-Resource-Policy", b"same-origin"),
)

_previews: dict[tuple[str, int], "Preview"] = {}
_changing = threading.Lock()


class Preview(Proxy):
    def __init__(self, draft_id: str, port: int) -> None:
        super().__init__((), Reach())
        self._draft_id, self._port = draft_id, port
        self._cookies: set[bytes] = set()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        threading.Thread(target=self.run, args=(listener,), name="preview", daemon=True).start()

    def relay(self, client: Peer, request: h11.Request) -> None:
        sent = dict(request.headers)
        host = _own_host(sent)
        # What a service worker answers itself has no content policy, and it would outlive the preview.
        if b"service-worker" in sent:
            raise Refused("service_worker", "A preview cannot install a service worker.")
        request = h11.Request(method=request.method, target=request.target, headers=self._onward(request))
        with self._held(live.connect(self._draft_id, self._port)) as upstream:
            if sent.get(b"upgrade", b"").lower() == b"websocket":
                upgrade(client, request, upstream, lambda headers: self._guarded(headers, host))
            else:
                forward(client, request, host, request.target, upstream, lambda headers: self._guarded(headers, host))

    def _onward(self, request: h11.Request) -> Headers:
        sent = (each.strip() for name, value in request.headers if name == b"cookie" for each in value.split(b";"))
        own = b"; ".join(cookie for cookie in sent if _cookie_name(cookie) in self._cookies)
        others = [(name, value) for name, value in request.headers.raw_items() if name.lower() != b"cookie"]
        return [*others, (b"Cookie", own)] if own else others

    def _guarded(self, headers: Sequence[tuple[bytes, bytes]], host: Host) -> Headers:
        for name, value in headers:
            if name.lower() == b"set-cookie" and len(self._cookies) < MAX_COOKIES:
                self._cookies.add(_cookie_name(value))
        kept = [(name, value) for name, value in headers if not _DROPPED.fullmatch(name.lower())]
        return [*kept, (b"Content-Security-Policy", CONTENT_POLICY.format(host=host).encode()), *_ADDED]


def open_preview(draft: Draft, port: int) -> str:
    """The URL of the port's preview. It lasts until the draft is discarded or the console stops."""
    if draft.status == DraftStatus.DISCARDED:
        raise Conflict("discarded", "The draft is discarded. Bring it back with `seatwarden draft restore`.")
    with _changing:
        if (draft.id, port) not in _previews:
            if len(of(draft.id)) >= MAX_PER_DRAFT:
                raise TooMany("too_many_previews", f"The draft has {MAX_PER_DRAFT} previews. Use one of those.")
            lifecycle.note(draft, EventName.DRAFT_PREVIEWED, Actor.OPERATOR, f"preview port {port}", port=port)
            _previews[draft.id, port] = Preview(draft.id, port)
        return _previews[draft.id, port].url


def of(draft_id: str) -> dict[int, str]:
    """The URL of each port that has a preview."""
    return {port: preview.url for (owner, port), preview in list(_previews.items()) if owner == draft_id}


def close(draft_id: str) -> None:
    with _changing:
        for port in of(draft_id):
            _previews.pop((draft_id, port)).stop()


def close_all() -> None:
    for draft_id, _ in list(_previews):
        close(draft_id)


def _own_host(headers: dict[bytes, bytes]) -> Host:
    """A page of another site can point the browser here, by its own name or with a request of its own."""
    named = headers.get(b"host", b"").decode("latin-1").lower()
    if named.rpartition(":")[0] not in OWN_NAMES:
        raise Refused("bad_host", "A preview answers only as 127.0.0.1 or localhost.")
    if headers.get(b"origin", b"").decode("latin-1").lower() not in ("", f"http://{named}"):
        raise Refused("bad_origin", "The request comes from a page that is not the preview's own.")
    return parse_host(named)


def _cookie_name(cookie: bytes) -> bytes:
    return cookie.partition(b"=")[0].strip()
