"""Lists and finds the tools that the operator has added: WebAssembly modules and ComfyUI's.

Where there are none, a list of tools costs no query for them and their code is not imported.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from agents.comfy.models import RUN, START, STOP, Sidecar, Workflow
from agents.connectors import catalog
from agents.models import Seat, WasmModule
from agents.tools.base import Tool


def of(seat: Seat) -> list[Tool[Any]]:
    return [tool for family in _in_use(catalog.current()) for tool in _FAMILIES[family](seat)]


def find(seat: Seat, name: str, separator: str = ".") -> Tool[Any] | None:
    """Always as the database has it now. With the separator `_`, the name is one that MCP and models use."""
    family = name.partition(separator)[0]
    tools = _FAMILIES[family](seat) if family in _FAMILIES else ()
    return next((tool for tool in tools if tool.name.replace(".", separator) == name), None)


def names() -> list[str]:
    """Those that a rule may name."""
    modules = (WasmModule.PREFIX + name for name in WasmModule.objects.values_list("name", flat=True))
    return [*modules, START, STOP, *(RUN + name for name in Workflow.objects.values_list("name", flat=True))]


# Each change to them calls `catalog.changed`, which makes a new catalog.
@lru_cache(maxsize=1)
def _in_use(_: catalog.Catalog) -> list[str]:
    return [family for family, model in (("wasm", WasmModule), ("comfy", Sidecar)) if model.objects.exists()]


def _modules(seat: Seat) -> list[Tool[Any]]:
    from agents.wasm.tool import tool_of

    rows = WasmModule.objects.order_by("name").values_list("manifest", "seats")
    return [tool_of(manifest) for manifest, seats in rows if _serves(seats, seat)]


def _comfy(seat: Seat) -> list[Tool[Any]]:
    if not ((sidecar := Sidecar.objects.first()) and _serves(sidecar.seats, seat)):
        return []
    from agents.comfy.tools import Run, Start, Stop

    controls = [Start(sidecar), Stop(sidecar)] if sidecar.command else []
    return [*controls, *(Run(sidecar, workflow) for workflow in Workflow.objects.order_by("name"))]


def _serves(seats: list[str], seat: Seat) -> bool:
    return not seats or seat.name in seats


# By the first word of their tools' names.
_FAMILIES: dict[str, Callable[[Seat], list[Tool[Any]]]] = {"wasm": _modules, "comfy": _comfy}
