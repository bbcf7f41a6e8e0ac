"""An MCP server on stdio whose one tool runs Python, with which tests look at a sandbox from the inside."""

import json
import os
import socket
import sys
import urllib.error
import urllib.request
from pathlib import Path


def get(url, key="", direct=False):
    opener = urllib.request.build_opener(*[urllib.request.ProxyHandler({})] * direct)
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {key}"} if key else {})
    try:
        return opener.open(request).read().decode()
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


def evaluate(code):
    try:
        return str(eval(code, {"os": os, "socket": socket, "Path": Path, "get": get}))
    except OSError as error:
        return f"error: {error}"


if __name__ == "__main__":
    evaluate(os.environ.get("AT_START", "0"))
    for message in map(json.loads, sys.stdin):
        match message["method"]:
            case "initialize":
                result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            case "tools/list":
                result = {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}
            case "tools/call":
                result = {"content": [{"type": "text", "text": evaluate(message["params"]["arguments"]["code"])}]}
            case _:
                continue
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
