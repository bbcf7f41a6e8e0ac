"""The list of tools that only built-in runs have.

They pass through the gate like any other tool, but are not offered to outside agents.
"""

from typing import Any

from agents.crews.tools import delegate, propose_schedule, raise_budget
from agents.tools.base import Tool

FOR_MODELS: tuple[Tool[Any], ...] = (delegate.TOOL, propose_schedule.TOOL)
BY_NAME: dict[str, Tool[Any]] = {tool.name: tool for tool in (*FOR_MODELS, raise_budget.TOOL)}
