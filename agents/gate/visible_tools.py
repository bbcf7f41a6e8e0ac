"""Selects the tools to list for a seat's model, leaving out those that policy would always deny.

The list is not an access check: the gate still judges every call.
"""

import functools
from typing import Any

from agents.core import policy_versions
from agents.gate import registry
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


@functools.lru_cache(maxsize=8192)
def _usable(policy: Policy, seat: str, tool: str, preset_denies: bool) -> bool:
    rules = [rule for rule in policy.rules if rule.covers_seat(seat) and rule.covers_tool(tool)]
    if any(rule.decision is Verdict.DENY and not rule.match and not rule.when for rule in rules):
        return False
    return not preset_denies or any(rule.decision is not Verdict.DENY for rule in rules)
