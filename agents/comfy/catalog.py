"""Finds the ComfyUI tools that a seat has. With no server set there are none, and their code is not imported."""

from typing import Any

from agents.comfy.models import RUN, START, STOP, Sidecar, Workflow
from agents.tools.base import Tool


def tools(seat: str) -> list[Tool[Any]]:
    sidecar = Sidecar.objects.first()
    if sidecar is None or (sidecar.seats and seat not in sidecar.seats):
        return []
    from agents.comfy.tools import Run, Start, Stop

    controls = [Start(sidecar), Stop(sidecar)] if sidecar.command else []
    return [*controls, *(Run(sidecar, workflow) for workflow in Workflow.objects.order_by("name"))]


def find(seat: str, name: str, separator: str = ".") -> Tool[Any] | None:
    """With the separator `_`, the name is one that MCP and models use."""
    if not name.startswith(f"comfy{separator}"):
        return None
    return next((tool for tool in tools(seat) if tool.name.replace(".", separator) == name), None)


def names() -> list[str]:
    """Those that a rule may name."""
    return [START, STOP, *(RUN + name for name in Workflow.objects.values_list("name", flat=True))]
