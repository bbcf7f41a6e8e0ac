"""The demo's built-in run with children. Its model is a script behind a small OpenAI-compatible server."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from console.local import api_client, data_folder

Json = dict[str, Any]

SEAT = "lead"
# Slow enough that the transcript can be followed.
TURN_SECONDS = 1.0

LEAD = "Get the till ready for the weekend: have the prices checked, and a test added for apple tarts."
CHECK = "Check that each line of prices.csv has a name and a price."
TEST = "Add a test that two apple tarts cost 760 cents, and run it."
TART_TEST = '#!/bin/sh\n[ "$(sh till.sh "apple tart" 2)" = 760 ] && echo "The tart test passes."\n'
PRICE_CHECK = "grep -vE '^[a-z ]+,[0-9]+$' prices.csv || echo 'Each line has a name and a price.'"


@dataclass(frozen=True)
class Turn:
    text: str
    tool: str
    args: Json = field(default_factory=dict)


# By task. After its last turn, each reports its last result.
SCRIPTS = {
    LEAD: [
        Turn("First a look at the project.", "files_list"),
        Turn(
            "These can be done side by side. The first child only needs to read.",
            "agents_delegate",
            {"children": [{"task": CHECK, "read_only": True}, {"task": TEST}]},
        ),
    ],
    CHECK: [Turn("I look for lines of another shape.", "shell_run", {"command": PRICE_CHECK})],
    TEST: [
        Turn(
            "Writing a file needs the operator's approval.", "files_create", {"path": "test-tart.sh", "text": TART_TEST}
        ),
        Turn("Now I run it.", "shell_run", {"command": "sh test-tart.sh"}),
    ],
}


def start(workspace: Path) -> None:
    server = ThreadingHTTPServer((data_folder.LOOPBACK, 0), _Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://{data_folder.LOOPBACK}:{server.server_port}/v1"
    api_client.call("PUT", "/providers/demo", {"kind": "openai-compatible", "url": url})
    api_client.call("PUT", "/providers/demo/prices/script", {"input": 0, "output": 0})
    api_client.call("POST", "/seats", {"name": SEAT, "workspace": str(workspace)})
    api_client.call("PATCH", f"/seats/{SEAT}/profile", {"model": "demo/script"})
    api_client.call("POST", "/runs", {"seat": SEAT, "task": LEAD})


def _next_message(messages: list[Json]) -> Json:
    asked = [message["content"] for message in messages if message["role"] == "user"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if asked[-1] not in SCRIPTS:
        return {"content": "I am only the demo's script. For a real model, add a provider in Settings."}
    if len(results) >= len(SCRIPTS[asked[-1]]):
        return {"content": results[-1]}
    turn = SCRIPTS[asked[-1]][len(results)]
    function = {"name": turn.tool, "arguments": json.dumps(turn.args)}
    call = {"index": 0, "id": f"call_{len(results)}", "type": "function", "function": function}
    return {"content": turn.text, "tool_calls": [call]}


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = _next_message(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
        choice = {"index": 0, "delta": message, "finish_reason": "stop"}
        chunk = {"id": "demo", "object": "chat.completion.chunk", "created": 0, "model": "script", "choices": [choice]}
        time.sleep(TURN_SECONDS)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for what the agents say."""
