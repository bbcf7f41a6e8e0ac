"""The tools that belong to built-in runs. They pass the gate like any other, but no outside agent is offered them."""

from typing import Any

from agents.crews.tools import delegate, propose_schedule, raise_budget
from agents.tools.base import Tool

FOR_MODELS: tuple[Tool[Any], ...] = (delegate.TOOL, propose_schedule.TOOL)
BY_NAME: dict[str, Tool[Any]] = {tool.name: tool for tool in (*FOR_MODELS, raise_budget.TOOL)}
