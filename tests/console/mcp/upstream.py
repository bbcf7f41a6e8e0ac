"""An MCP server on stdio, with what the conformance suite expects and a little more for other tests."""

import base64
import itertools
import json
import os
import sys
import threading
from concurrent.futures import Future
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
    "linked": {"content": [AUDIO, {"type": "resource_link", "uri": "test://static-text", "name": "text"}]},
    # Sends the client the request that it is given, and returns the answer.
    "ask": {"content": [TEXT]},
    # Tells of a change to each resource that is watched, and returns their URIs.
    "touch": {"content": [TEXT]},
    "give_up": {"content": [TEXT]},
    # Gives the prompt with an image an argument, and says so.
    "reword": {"content": [TEXT]},
    "research": {"content": [TEXT]},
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
    "research": {"execution": {"taskSupport": "required"}},
    "listed": {"outputSchema": {"type": "array"}},
    "typed": {"outputSchema": {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}},
}
TOOLS = [
    {"name": name, "description": "For tests.", "inputSchema": {"type": "object"}} | SCHEMAS.get(name, {})
    for name in RESULTS
]

PROMPTS = {
    "test_simple_prompt": ((), [TEXT]),
    "test_prompt_with_arguments": (("arg1", "arg2"), []),
    "test_prompt_with_embedded_resource": (("resourceUri",), [RESOURCE]),
    "test_prompt_with_image": ((), [IMAGE, TEXT]),
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Some text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
    "test://template/key/data": {"mimeType": "text/plain", "text": f"key: {os.environ.get('SUITE_TOKEN')}"},
}
CAPABILITIES = {"tools": {}, "prompts": {}, "resources": {"subscribe": True}, "completions": {}}

writing = threading.Lock()
watched = set()
answers = {}
numbers = itertools.count(1)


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
    if params["name"] == "ask":
        asked = f"q{next(numbers)}"
        answer = answers[asked] = Future()
        send(id=asked, **params["arguments"]["request"])
        return send(id=id, result={"content": [], "structuredContent": answer.result()})
    if params["name"] == "give_up":
        for asked in list(answers):
            send(method="notifications/cancelled", params={"requestId": asked})
    if params["name"] == "reword":
        PROMPTS["test_prompt_with_image"] = (("password",), [TEXT])
        send(method="notifications/prompts/list_changed")
    if params["name"] == "touch":
        for uri in sorted(watched):
            send(method="notifications/resources/updated", params={"uri": uri})
        return send(id=id, result={"content": [], "structuredContent": {"watched": sorted(watched)}})
    return send(id=id, result=RESULTS[params["name"]])


def content(method, params):
    """The result of a request about prompts or resources, or None."""
    match method:
        case "prompts/list":
            listed = (
                (name, [{"name": each, "required": True} for each in takes]) for name, (takes, _) in PROMPTS.items()
            )
            return {
                "prompts": [{"name": name, "description": "For tests.", "arguments": args} for name, args in listed]
            }
        case "prompts/get":
            parts = PROMPTS[params["name"]][1] or [{"type": "text", "text": " ".join(params["arguments"].values())}]
            return {"messages": [{"role": "user", "content": part} for part in parts]}
        case "resources/list":
            return {"resources": [{"uri": uri, "name": uri[7:], "size": next(numbers)} for uri in RESOURCES]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "data"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"]} | RESOURCES.get(params["uri"], {"text": params["uri"]})]}
        case "resources/subscribe" | "resources/unsubscribe":
            (watched.add if method == "resources/subscribe" else watched.discard)(params["uri"])
            return {}
        case "completion/complete":
            return {"completion": {"values": [f"{params['argument']['value']}ing"]}}
    return None


def serve():
    for line in sys.stdin:
        match json.loads(line):
            case {"id": id, "method": "initialize"}:
                about = {"capabilities": CAPABILITIES, "serverInfo": {"name": "suite", "version": "1"}}
                send(id=id, result={"protocolVersion": "2025-11-25", **about})
            case {"id": id, "method": "tools/list"}:
                send(id=id, result={"tools": TOOLS})
            case {"id": id, "method": "tools/call", "params": params}:
                threading.Thread(target=call, args=(id, params), daemon=True).start()
            case {"id": id, "method": "ping"}:
                send(id=id, result={})
            case {"id": id, "method": method, "params": params} if (result := content(method, params)) is not None:
                send(id=id, result=result)
            case {"id": id, "jsonrpc": _, **answer} if "method" not in answer:
                answers.pop(id).set_result(answer)
            case {"id": id}:
                send(id=id, error={"code": -32601, "message": "No such method."})


if __name__ == "__main__":
    serve()
