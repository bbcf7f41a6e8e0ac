"""MCP's revisions, `_meta` keys and error codes, shared by the console's server and its client for connectors."""

from enum import IntEnum

STATELESS_REVISION = "2026-07-28"
# Those that open with `initialize`, newest first.
HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18")
# A connector may speak these too. The console's own server does not.
OLDER_REVISIONS = ("2025-03-26", "2024-11-05")

REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"

# The console's own tool, with which a client waits for a call that came back pending.
WAIT_TOOL = "actions_wait"


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    HEADER_MISMATCH = -32020
    UNSUPPORTED_REVISION = -32022
