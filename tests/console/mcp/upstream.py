"""An MCP server on stdio, with the tools that the conformance suite expects and a few for other tests."""

import base64
import json
import sys
import threading
from pathlib import Path

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TEXT = {"type": "text", "text": "This is a simple text response for testing."}
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": base64.b64encode(b"RIFF\0\0\0\0WAVE").decode(), "mimeType": "audio/wav"}
RESOURCE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}}

RESULTS = {
    "test_simple_text": {"content": [TEXT]},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [AUDIO]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": {"content": [TEXT], "isError": True},
    "test_tool_with_progress": {"content": [TEXT]},
    "test_logging_tool": {"content": [TEXT]},
    "test_custom_headers": {"content": [TEXT]},
    "json_schema_2020_12_tool": {"content": [TEXT]},
    "typed": {"content": [TEXT, IMAGE], "structuredContent": {"count": 3}, "_meta": {"example.com/trace": "t"}},
    "listed": {"content": [TEXT], "structuredContent": [1, 2]},
    "large": {"content": [{"type": "text", "text": "plain words " * 250_000}]},
    # Answers once the file that it is given exists, and adds a line to that file.
    "held": {"content": [TEXT]},
}
SCHEMAS = {
    "test_custom_headers": {
        "inputSchema": {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    },
    "json_schema_2020_12_tool": {
        "inputSchema": {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
            "properties": {"address": {"$ref": "#/$defs/address"}},
            "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
            "if": {"required": ["address"]},
            "then": {"required": ["phone"]},
            "else": {"required": ["email"]},
            "additionalProperties": False,
        }
    },
    "listed": {"outputSchema": {"type": "array"}},
    "typed": {"outputSchema": {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}},
}
TOOLS = [
    {"name": name, "description": "For tests.", "inputSchema": {"type": "object"}} | SCHEMAS.get(name, {})
    for name in RESULTS
]

writing = threading.Lock()


def send(**fields):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def call(id, params):
    token = params.get("_meta", {}).get("progressToken")
    if params["name"] == "test_tool_with_progress" and token is not None:
        for done in (0, 50, 100):
            progress = {"progressToken": token, "progress": done, "total": 100, "message": "copying"}
            send(method="notifications/progress", params=progress)
    if params["name"] == "test_logging_tool":
        send(method="notifications/message", params={"level": "info", "data": "Working."})
    if params["name"] == "held":
        release = Path(params["arguments"]["until"])
        while not release.exists():
            threading.Event().wait(0.01)
        with release.open("a") as file:
            file.write("called\n")
    send(id=id, result=RESULTS[params["name"]])


def serve():
    for line in sys.stdin:
        match json.loads(line):
            case {"id": id, "method": "initialize"}:
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "suite", "version": "1"}}
                send(id=id, result={"protocolVersion": "2025-11-25", **about})
            case {"id": id, "method": "tools/list"}:
                send(id=id, result={"tools": TOOLS})
            case {"id": id, "method": "tools/call", "params": params}:
                threading.Thread(target=call, args=(id, params), daemon=True).start()
            case {"id": id, "method": "ping"}:
                send(id=id, result={})
            case {"id": id}:
                send(id=id, error={"code": -32601, "message": "No such method."})


if __name__ == "__main__":
    serve()
