"""Fetches a URL and follows its redirects. Each target must pass the floor and policy before it is requested."""

from collections.abc import Mapping

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.client import Reply, send
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url, parse_url
from agents.errors import Failed, Refused
from agents.policy.touches import Effect
from agents.tools.base import Context

MAX_REDIRECTS = 10
REDIRECT_STATUSES = (300, 301, 302, 303, 307, 308)


def follow(tool: str, method: str, url: Url, headers: Mapping[str, str], context: Context, deadline: Deadline) -> Reply:
    for _ in range(MAX_REDIRECTS + 1):
        reply = send(method, url, headers, None, context.reach, deadline, acts=False)
        if reply.status not in REDIRECT_STATUSES or "location" not in reply.headers:
            return reply
        url = _checked(tool, reply, context)
        if url.origin != reply.url.origin:
            # They were written for one server, and any of them may be a credential.
            headers = {}
    raise Failed("too_many_redirects", f"The server redirected more than {MAX_REDIRECTS} times. Try another URL.")


def _checked(tool: str, reply: Reply, context: Context) -> Url:
    try:
        url = parse_url(reply.headers["location"], base=reply.url)
        check_without_dns(url.endpoint, context.reach)
    except Refused as problem:
        raise Refused(problem.code, f"A redirect from {reply.url.host} was refused. {problem.message}") from None
    if not context.permits(url.touch(tool, Effect.FETCH)):
        raise Refused(
            "redirect_not_allowed",
            f"{reply.url.host} redirects to {context.redactor.text(str(url))} and this action may not follow. "
            "To go on, fetch that URL itself.",
        )
    return url
