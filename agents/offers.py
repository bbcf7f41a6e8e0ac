"""The tools worth showing to a seat's model. Leaving one out decides nothing: the gate judges every call."""

import functools
from typing import Any

from agents import policies, registry
from agents.models import Installation, Seat
from agents.policy.decisions import Preset, Verdict
from agents.policy.rules import Policy
from agents.tools.base import Tool

# In these families a tool either only reads or never does. A command or a request may do either.
_READ_OR_WRITE = ("files.", "browser.", "mcp.")


def offered(seat: Seat) -> list[Tool[Any]]:
    """The seat's tools, less those that policy denies whatever the arguments."""
    policy = policies.compiled(Installation.objects.get().policy_version)
    read_only = seat.preset == Preset.READ_ONLY

    def preset_denies(tool: Tool[Any]) -> bool:
        return read_only and not tool.read_only and tool.name.startswith(_READ_OR_WRITE)

    return [tool for tool in registry.tools(seat) if _usable(policy, seat.name, tool.name, preset_denies(tool))]


@functools.lru_cache(maxsize=8192)
def _usable(policy: Policy, seat: str, tool: str, preset_denies: bool) -> bool:
    rules = [rule for rule in policy.rules if rule.covers_seat(seat) and rule.covers_tool(tool)]
    if any(rule.decision is Verdict.DENY and not rule.match and not rule.when for rule in rules):
        return False
    return not preset_denies or any(rule.decision is not Verdict.DENY for rule in rules)
