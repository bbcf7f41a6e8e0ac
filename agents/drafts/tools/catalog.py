"""Decides which runs work in a draft, and which tools they get for it.

Such a run's file and shell calls reach its draft or are refused. They never fall back to the real workspace.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings

from agents.confine.reach import Reach
from agents.confine.sandbox.availability import obstacle
from agents.core.lineage import Lineage
from agents.drafts import live, opening
from agents.drafts.tools import files, shell, submit
from agents.errors import Refused
from agents.models import Action, Seat
from agents.policy.decisions import Preset
from agents.tools.base import Tool
from agents.tools.files import create, delete, edit, listing, move, read, search

LANES = (files.LANE, shell.LANE)
# Only a run in a draft has these.
OWN_TOOLS: tuple[Tool[Any], ...] = (shell.Start(), shell.ReadOutput(), shell.Stop(), submit.Submit())

_FILE_TOOLS = (files.InDraft(module.TOOL) for module in (read, listing, search, create, edit, move, delete))
_BY_NAME: dict[str, Tool[Any]] = {tool.name: tool for tool in (*_FILE_TOOLS, shell.RunInDraft(), *OWN_TOOLS)}


def in_draft(tool: Tool[Any]) -> Tool[Any]:
    return _BY_NAME.get(tool.name, tool)


def as_offered(seat: Seat, tools: list[Tool[Any]]) -> list[Tool[Any]]:
    if seat.preset == Preset.DRAFT:
        return list(map(in_draft, tools))
    return [tool for tool in tools if tool not in OWN_TOOLS]


def require_possible(action: Action, tool: Tool[Any], line: Lineage) -> None:
    """Raise `Refused` if the call needs a draft and can have none."""
    if action.tool not in _BY_NAME:
        return
    applies = line.in_draft
    if action.advised:
        if applies:
            message = "This seat works in drafts, and a call through hooks would reach the real workspace."
            raise Refused("no_draft", f"{message} Use the seatwarden MCP server's tools, or give it another preset.")
        return
    if action.lane and (action.lane in LANES) != applies:
        raise Refused("preset_changed", "The seat's preset changed while the action waited. Send it again.")
    if not applies:
        if tool in OWN_TOOLS:
            raise Refused("no_draft", f"{action.tool} works only in a draft. Ask the operator for the preset `draft`.")
    elif runner := line.seats[0].runner:
        message = f"Drafts live on the console's machine, and this seat works on the runner {runner}."
        raise Refused("no_draft", f"{message} Ask the operator for another preset, or for a workspace here.")
    elif found := obstacle(settings.HOME):
        raise Refused("no_sandbox", f"A draft needs the sandbox. {found.reason} {found.fix}")


def with_ports(reach: Reach, action: Action, line: Lineage) -> Reach:
    """The reach of an action, in which the run's browser finds the draft's ports on loopback."""
    if not (action.tool.startswith("browser.") and line.in_draft):
        return reach
    draft = opening.current(line.runs[0])
    return replace(reach, draft_ports=partial(live.connect, draft.id if draft else ""))
