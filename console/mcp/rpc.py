"""The JSON-RPC response formats that MCP uses. The bridge shares them, so this imports no Django."""

from typing import Any, TypeGuard

from agents.mcp_protocol import Code

Json = dict[str, Any]
Id = str | int

ACTION_KEY = "seatwarden/action"
# Policy, presets and connectors can change what a seat gets at any moment.
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class Fault(Exception):
    """An error of the protocol, with the HTTP status that carries it."""

    def __init__(self, code: Code, message: str, status: int = 400, data: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.error: Json = {"code": code.value, "message": message} | ({"data": data} if data else {})


class CallFault(Fault):
    """A call that never reached the gate, for a cause that its model should hear."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.INVALID_PARAMS, message, status=200)


def is_id(value: object) -> TypeGuard[Id]:
    return type(value) in (str, int)


def result(request_id: Id | None, value: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": value}


def failure(request_id: Id | None, fault: Fault) -> Json:
    if isinstance(fault, CallFault):
        # The revision is not known here. The newest needs `resultType`, and the others ignore it.
        return result(request_id, tool_error(str(fault)) | {"resultType": "complete"})
    return {"jsonrpc": "2.0", "id": request_id, "error": fault.error}


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def tool_error(text: str) -> Json:
    """A result that a model reads, where an error of the protocol would stop at its host."""
    return {"content": [text_block(text)], "isError": True}
