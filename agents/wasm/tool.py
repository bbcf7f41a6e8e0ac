"""Wraps an installed WebAssembly module as a tool.

Running it changes nothing. Each file or request that it asks for is an action of its own, held to its manifest.
"""

from functools import cached_property, lru_cache
from typing import Any

import orjson
from pydantic import ValidationError

from agents.connectors.catalog import digest_of
from agents.connectors.schemas import Schema
from agents.connectors.tool import preview_of
from agents.errors import Invalid, Problem, Refused
from agents.models import WasmModule
from agents.policy.bounds import Bounds
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.web.untrusted import NOTICE, strip_invisible
from agents.wasm import runtime
from agents.wasm.manifest import Manifest

FILE_TOOLS = ("files.read", "files.list", "files.search", "files.create", "files.edit", "files.move", "files.delete")
CALLABLE = (*FILE_TOOLS, "web.request")


class _Request(Arguments):
    tool: str
    args: Json


class WasmTool(Tool[Any]):
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.name = self.lane = WasmModule.PREFIX + manifest.name
        self.description = manifest.description
        self.read_only = not (manifest.write or manifest.hosts)
        self.digest = digest_of(manifest.model_dump())

    def schema(self) -> Json:
        return dict(self.manifest.arguments)

    def parse(self, args: Json) -> Json:
        self._schema.check(self.name, args)
        return args

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self.schema())

    def resolve(self, args: Json, context: Context) -> Resolution:
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.COMMAND, scope=f"tool:{self.name}")
        record = {"sha256": self.manifest.sha256, "arguments": list(args)}
        return Resolution((touch,), preview_of(f"run the module {self.manifest.name}", args), self.digest, record)

    def act(self, args: Json, resolution: Resolution, context: Context) -> Outcome:
        manifest, calls = self.manifest, _Calls(self, context)
        packed = WasmModule.objects.filter(name=manifest.name).values_list("packed", flat=True).first()
        try:
            source = runtime.unpacked(bytes(packed or b""), manifest.sha256)
        except Invalid:
            message = f"{self.name} no longer has the hash that was pinned. Ask the operator to install it again."
            raise Refused("module_changed", message) from None
        code = runtime.compiled(manifest, source, context.cancelled)
        ending = runtime.run(manifest, code, args, context.cancelled, calls.answer)
        result = {"output": strip_invisible(ending["output"])} | ({"untrusted": NOTICE} if manifest.hosts else {})
        if ending["fault"] and ending["errors"]:
            result["errors"] = strip_invisible(ending["errors"])
        error = ending["fault"] and f"{self.name} did not finish: {ending['fault']}."
        return Outcome(result, {"calls": calls.actions, "characters": len(result["output"])}, error=error)


class _Calls:
    """Answers the calls of one run of a module."""

    def __init__(self, tool: WasmTool, context: Context) -> None:
        self._context = context
        reach = tool.manifest.model_dump(include={"read", "write", "hosts", "secrets"})
        self._bounds = Bounds(f"The manifest of {tool.name}", **reach)
        self.actions: list[str] = []

    def answer(self, text: str) -> Json:
        # The gate lies above its tools.
        from agents.gate import nested

        try:
            request = self._checked(text)
            action = nested.call(self._context, request.tool, request.args, self._bounds)
        except Problem as problem:
            return {"status": "failed", "result": None, "error": {"code": problem.code, "message": problem.message}}
        self.actions.append(action.id)
        return {"status": action.status, "result": action.result, "error": action.error}

    def _checked(self, text: str) -> _Request:
        try:
            request = _Request.model_validate_json(text)
        except ValidationError as error:
            raise Invalid("bad_call", Invalid.describe(error.errors(), "call")) from None
        if request.tool not in CALLABLE:
            raise Invalid("unknown_tool", f"A module can call only {', '.join(CALLABLE)}.")
        return request


def tool_of(manifest: Json) -> WasmTool:
    return _tool(orjson.dumps(manifest))


@lru_cache(maxsize=256)
def _tool(manifest: bytes) -> WasmTool:
    return WasmTool(Manifest.model_validate_json(manifest))
