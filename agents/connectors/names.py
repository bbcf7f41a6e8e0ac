"""Builds the names of connectors' tools, their aliases for MCP clients, and the names of their OAuth secrets.

An alias is valid for every host, and no two tools ever share one.
"""

import hashlib
import re

from agents.errors import Invalid, Refused
from agents.mcp_protocol import Method

# No dot, so that a rule's `mcp.NAME.*` means one connector.
CONNECTOR = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")
ALIAS_LENGTH = 48
_HASH_LENGTH = 8
_PREFIX = "mcp."
# The gate knows these requests by their methods, so no tool may have such a name.
RESERVED = frozenset(Method)


def check(connector: str) -> None:
    if not CONNECTOR.fullmatch(connector):
        raise Invalid("bad_name", "name: use up to 32 letters, digits, dashes and underscores, such as github.")


def full(connector: str, tool: str) -> str:
    """The name in REST, in rules and in the audit."""
    return f"{_PREFIX}{connector}.{tool}"


def parts(name: str) -> tuple[str, str]:
    """The connector and the tool in a full name. Both are empty for any other name."""
    connector, _, tool = name.removeprefix(_PREFIX).partition(".")
    return (connector, tool) if name.startswith(_PREFIX) else ("", "")


def is_connector_tool(name: str) -> bool:
    """A stored action has only its tool's name, and may outlive the connector."""
    return name.startswith(_PREFIX) and parts(name)[1] not in RESERVED


def access_token(connector: str) -> str:
    """The secret that holds the connector's OAuth access token."""
    return f"{connector}.oauth-token"


def oauth_record(connector: str) -> str:
    """The secret that holds all that is needed to renew that token."""
    return f"{connector}.oauth"


def held(connector: str, tool: str) -> Refused:
    return Refused(
        "tool_held",
        f"{full(connector, tool)} is new, changed or no longer offered, so it is held. "
        f"Ask the operator to review it with `seatwarden connector trust {connector}`.",
    )


def aliases(connector: str, tools: list[str], taken: set[str]) -> dict[str, str]:
    """An alias for each tool that is not among those taken. A name that needs no respelling has the first claim."""
    given: dict[str, str] = {}
    used = set(taken)
    for tool in sorted(tools, key=lambda tool: (_spelled(tool) != tool, tool)):
        alias = plain = _spelled(f"{connector}__{tool}")
        seed = full(connector, tool)
        while len(alias) > ALIAS_LENGTH or alias in used:
            seed = hashlib.sha256(seed.encode()).hexdigest()
            alias = f"{plain[: ALIAS_LENGTH - _HASH_LENGTH - 1]}_{seed[:_HASH_LENGTH]}"
        used.add(alias)
        given[tool] = alias
    return given


def _spelled(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)
