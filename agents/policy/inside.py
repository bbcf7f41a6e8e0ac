"""Tells what stays inside a draft. Nothing there asks: what leaves is judged when it lands or is sent."""

import re
from collections.abc import Collection

from agents.policy.decisions import Preset, Request
from agents.policy.touches import Effect, Kind, Touch

_TOOLS = ("files.", "shell.", "draft.submit")
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


def stays_inside(request: Request, touch: Touch) -> bool:
    if request.preset is not Preset.DRAFT or request.advised:
        return False
    if request.tool.startswith(_TOOLS):
        # A command that names hosts is judged like any other.
        return not any(each.effect is Effect.SEND for each in request.touches)
    if request.tool.startswith("browser.") and touch.kind is Kind.URL and request.private_hosts is not None:
        return is_draft_port(touch.scope.removeprefix("host:"), request.private_hosts)
    return False


def is_draft_port(host: str, private_hosts: Collection[str]) -> bool:
    """Whether a draft's browser finds this `host[:port]` in the draft, and not on the console's machine."""
    if not (found := _LOOPBACK.fullmatch(host)):
        return False
    return not any(each in private_hosts for each in ([host] if found[2] else [f"{host}:80", f"{host}:443"]))
