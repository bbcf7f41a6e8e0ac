"""What the server says of itself when a client opens. The bridge shares it, so this imports no Django."""

import functools

from agents.mcp_protocol import HANDSHAKE_REVISIONS, WAIT_TOOL
from console.mcp.rpc import Json

INSTRUCTIONS = (
    "Each call is judged by the operator's policy and recorded. One that needs their approval, or runs long, comes "
    f"back with an id: call {WAIT_TOOL} with it until it ends. Do not look for a way round a denial."
)
# The same for every seat, since a connector may bring prompts and resources while a client is connected.
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
}
ABOUT = {"capabilities": CAPABILITIES, "instructions": INSTRUCTIONS}


def initialized(wanted: str) -> Json:
    """The result of `initialize`, for a client that wants this revision."""
    revision = wanted if wanted in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[0]
    return ABOUT | {"protocolVersion": revision, "serverInfo": server_info()}


@functools.cache
def server_info() -> Json:
    # Slow to import, and the bridge seldom needs it.
    from importlib.metadata import version

    return {"name": "seatwarden", "title": "Seatwarden", "version": version("seatwarden")}
