"""The `web.request` action for an intercepted request that no handler knows better.

Its arguments pin the method, URL, headers and body, so an approval sends exactly what its card showed.
"""

from contextlib import suppress
from dataclasses import replace

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.messages import Body, Request, header
from agents.confine.egress.urls import parse_url
from agents.policy.touches import Effect
from agents.tools.base import Arguments, Context, Resolution
from agents.tools.network import body_search
from agents.tools.network.claims import Claim, Origin, ProxiedTool
from agents.tools.web.prepared import PreparedRequest
from agents.tools.web.request import request_preview

MAX_SHOWN_BYTES = 1 << 20


class SentArguments(Arguments):
    method: str
    url: str
    headers: dict[str, str]
    # Empty if the body is binary or too large to show.
    body: str
    bytes: int
    sha256: str
    # The secret that a body which is not shown holds.
    holds: str = ""
    warning: str = ""


class SentRequest(ProxiedTool[SentArguments]):
    name = "web.request"
    description = "Raised by the proxy when a program sends something to an intercepted host."
    arguments = SentArguments

    def resolve(self, args: SentArguments, context: Context) -> Resolution:
        request = PreparedRequest(args.method, parse_url(args.url), args.headers, args.body)
        check_without_dns(request.url.endpoint, context.reach)
        touch = request.url.touch(self.name, Effect.SEND)
        if args.holds:
            touch = replace(touch, never=f"The request's body holds the secret {args.holds}. Leave it out.")
        # Only a placeholder in a header is swapped.
        secrets = replace(request, url=replace(request.url, query=""), body="").secrets
        preview = request_preview(request, secrets)
        if args.bytes and not args.body:
            unseen = f"The body is binary or too large to show: {args.bytes:,} bytes, SHA-256 {args.sha256}."
            preview = replace(preview, warnings=(unseen,))
        if args.warning:
            preview = replace(preview, warnings=(args.warning, *preview.warnings))
        record = args.model_dump(include={"method", "url", "bytes", "sha256"}) | {"secrets": secrets}
        return Resolution((touch,), preview, record=record)


TOOL = SentRequest()


def claim(request: Request, origin: Origin) -> Claim:
    origin.connect()
    return claim_of(request, origin)


def claim_of(request: Request, origin: Origin, warning: str = "") -> Claim:
    """For a handler that answers for the host itself. `warning` goes on the card."""
    body, headers = request.body, origin.shown(request.headers)
    text = _text(body)
    holds, unsearched = body_search.search(request, origin.redactor, is_shown=bool(text))
    spelled = {name.lower(): name for name, _ in headers}
    args = SentArguments(
        method=request.method,
        url=str(request.url),
        headers={name: header(headers, lower) for lower, name in spelled.items()},
        body=text,
        bytes=body.size,
        sha256=body.sha256,
        holds=holds,
        warning=f"{warning} {unsearched}".strip(),
    )
    return Claim(TOOL.name, args.model_dump(exclude_defaults=True), request=request)


def _text(body: Body) -> str:
    with suppress(UnicodeDecodeError):
        if body.size <= MAX_SHOWN_BYTES and b"\0" not in (data := body.read(MAX_SHOWN_BYTES)):
            return data.decode()
    return ""
