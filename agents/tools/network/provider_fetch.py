"""The `web.fetch` action for a model call that asks its provider to fetch a URL or to call an MCP server.

Each URL is judged as if the agent fetched it itself. A tool that can go anywhere matches no allow rule.
"""

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.urls import parse_url
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Resolution
from agents.tools.network.claims import ProxiedTool
from agents.tools.preview import Passage, Preview

_UNSEEN = "What the provider sends there does not pass the proxy, and may hold anything from the conversation."


class ProviderFetchArguments(Arguments):
    provider: str
    # The first of `urls`, for the conditions of rules.
    url: str
    urls: list[str]
    # The tools whose targets cannot be known beforehand, in words.
    unbounded: list[str]


class ProviderFetch(ProxiedTool[ProviderFetchArguments]):
    name = "web.fetch"
    description = "Raised by the proxy when a model call asks its provider to reach another host."
    arguments = ProviderFetchArguments

    def resolve(self, args: ProviderFetchArguments, context: Context) -> Resolution:
        urls = [parse_url(url) for url in args.urls]
        for url in urls:
            check_without_dns(url.endpoint, context.reach)
        touches = [url.touch(self.name, Effect.FETCH) for url in urls]
        facts = [Passage("URL", str(url)) for url in urls] + [Passage("With", tool) for tool in args.unbounded]
        where = ", ".join(sorted({str(url.host) for url in urls}))
        if args.unbounded:
            where, scope = "any host", f"tool:{self.name} by {args.provider}"
            touches.append(Touch(self.name, Kind.URL, where, Effect.FETCH, scope=scope, opaque=True))
        preview = Preview(f"let {args.provider} reach {where}", (_UNSEEN,), tuple(facts))
        return Resolution(tuple(touches), preview, record=args.model_dump(exclude={"url"}))


TOOL = ProviderFetch()
