"""Selects the tools, prompts and resources to list for a seat, leaving out those that policy would always deny.

The list is not an access check: the gate still judges every call.
"""

import functools
from typing import Any

from agents.connectors import names
from agents.connectors.catalog import Entry
from agents.connectors.content import trusted
from agents.connectors.definitions import Kind
from agents.connectors.tool import ConnectorTool
from agents.core import policy_versions
from agents.gate import registry
from agents.mcp_protocol import Method
from agents.models import Installation, Seat
from agents.policy.decisions import Preset, Verdict
from agents.policy.rules import Policy
from agents.tools.base import Tool


def offered(seat: Seat) -> list[Tool[Any]]:
    """The seat's tools, less those that policy denies whatever the arguments."""
    policy = policy_versions.compiled(Installation.objects.get().policy_version)
    read_only = seat.preset == Preset.READ_ONLY
    tools = registry.tools(seat)
    return [tool for tool in tools if _usable(policy, seat.name, tool.name, read_only and tool.always_writes)]


def outline(seat: Seat) -> list[tuple[str, str, bool]]:
    """Changes whenever the seat's list of tools does, and is cheaper to make."""
    return [(tool.name, _revision(tool), tool.read_only) for tool in offered(seat)]


def _revision(tool: Tool[Any]) -> str:
    if isinstance(tool, ConnectorTool):
        return str(tool.entry.pin["digest"])
    # A tool that the operator added can change its arguments too.
    return getattr(tool, "digest", tool.description)


def content(seat: Seat, kind: Kind) -> list[Entry]:
    """The same as `offered`, for connectors' prompts, resources or resource templates."""
    if not (entries := trusted(seat.name, kind)):
        return []
    policy = policy_versions.compiled(Installation.objects.get().policy_version)
    method = Method.GET_PROMPT if kind is Kind.PROMPT else Method.READ
    return [entry for entry in entries if _usable(policy, seat.name, names.full(entry.connector.name, method), False)]


@functools.lru_cache(maxsize=8192)
def _usable(policy: Policy, seat: str, tool: str, preset_denies: bool) -> bool:
    rules = [rule for rule in policy.rules if rule.covers_seat(seat) and rule.covers_tool(tool)]
    if any(rule.decision is Verdict.DENY and not rule.match and not rule.when for rule in rules):
        return False
    return not preset_denies or any(rule.decision is not Verdict.DENY for rule in rules)
