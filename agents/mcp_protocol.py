"""MCP's revisions, `_meta` keys and error codes, shared by the console's server and its client for connectors."""

import base64
from enum import IntEnum, StrEnum

STATELESS_REVISION = "2026-07-28"
# Those that open with `initialize`, newest first.
HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
# Their clients do not name the revision in each request, may send batches, and know fewer kinds of content.
OLDER_REVISIONS = HANDSHAKE_REVISIONS[2:]

REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

# The console's own tool, with which a client waits for a call that came back pending.
WAIT_TOOL = "actions_wait"


class Method(StrEnum):
    """The requests, other than a tool's call, that have a name of their own in rules or are refused by name."""

    READ = "resources/read"
    SUBSCRIBE = "resources/subscribe"
    UNSUBSCRIBE = "resources/unsubscribe"
    GET_PROMPT = "prompts/get"
    COMPLETE = "completion/complete"
    ELICIT = "elicitation/create"
    SAMPLE = "sampling/createMessage"


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    RESOURCE_NOT_FOUND = -32002
    HEADER_MISMATCH = -32020
    UNSUPPORTED_REVISION = -32022


def header_value(text: str) -> str:
    """The text as `Mcp-Name` carries it."""
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
