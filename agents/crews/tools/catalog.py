"""The tools that belong to built-in runs. They pass the gate like any other, but no outside agent is offered them."""

from typing import Any

from agents.crews.tools import delegate, propose, raising
from agents.tools.base import Tool

FOR_MODELS: tuple[Tool[Any], ...] = (delegate.TOOL, propose.TOOL)
BY_NAME: dict[str, Tool[Any]] = {tool.name: tool for tool in (*FOR_MODELS, raising.TOOL)}
