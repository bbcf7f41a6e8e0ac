"""An MCP server of the older revisions that can be made to misbehave. As a program it speaks on stdio.

Its folder holds `tools.json`, which is what it lists, and `seen.jsonl`, where it notes each message that it gets.
"""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

PAGE = 2
HANG_UP = object()


class Script:
    def __init__(self, folder, revision="2025-06-18"):
        self.folder, self.revision = Path(folder), revision
        # For calls whose arguments must not hold the result. Only on HTTP, where the script is in the test's process.
        self.results = []

    def offer(self, *tools):
        listed = [
            {"name": each, "inputSchema": {"type": "object"}} if isinstance(each, str) else each for each in tools
        ]
        (self.folder / "tools.new").write_text(json.dumps(listed))
        (self.folder / "tools.new").replace(self.folder / "tools.json")

    def seen(self, method):
        log = self.folder / "seen.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]

    def replies(self, message):
        """Each is a message, or text to send as it is."""
        with (self.folder / "seen.jsonl").open("a") as log:
            log.write(json.dumps(message) + "\n")
        if "id" not in message or "method" not in message:
            return
        head, params = {"jsonrpc": "2.0", "id": message["id"]}, message.get("params", {})
        if message["method"] == "initialize":
            capabilities = {"tools": {"listChanged": True}}
            yield head | {"result": {"protocolVersion": self.revision, "capabilities": capabilities}}
        elif message["method"] == "tools/list":
            tools, start = json.loads((self.folder / "tools.json").read_text()), int(params.get("cursor", 0))
            more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
            yield head | {"result": {"tools": tools[start : start + PAGE], **more}}
        elif message["method"] == "tools/call":
            yield from self._call(head, params["name"], params["arguments"], params["_meta"]["progressToken"])
        else:
            yield head | {"error": {"code": -32601, "message": "Method not found"}}

    def _call(self, head, name, args, token):
        for notice in args.get("first", ()):
            yield {"jsonrpc": "2.0"} | notice | {"params": notice.get("params", {}) | {"progressToken": token}}
        match args.get("do"):
            case "hang":
                threading.Event().wait()
            case "die":
                yield HANG_UP
            case "garble":
                yield json.dumps(head)[:-1] + ', "result": {"content": ['
            case "flood":
                yield json.dumps({"result": {"content": [{"type": "text", "text": "x" * (33 << 20)}]}} | head)
            case "next":
                yield head | {"result": self.results.pop(0)}
            case "environment":
                yield head | {"result": {"content": [], "structuredContent": dict(os.environ)}}
            case "spawn":
                child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])
                yield head | {"result": {"content": [], "structuredContent": {"pids": [os.getpid(), child.pid]}}}
            case _:
                yield head | args.get("reply", {"result": {"content": [{"type": "text", "text": name}]}})


def spelled(reply):
    return reply if isinstance(reply, str) else json.dumps(reply)


def serve_stdio(script):
    writing = threading.Lock()

    def answer(message):
        for reply in script.replies(message):
            if reply is HANG_UP:
                print("out of memory", file=sys.stderr, flush=True)
                os._exit(1)
            with writing:
                print(spelled(reply), flush=True)

    print("A banner that is no message", flush=True)
    for line in sys.stdin:
        threading.Thread(target=answer, args=(json.loads(line),), daemon=True).start()


if __name__ == "__main__":
    serve_stdio(Script(sys.argv[1]))
