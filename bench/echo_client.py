"""The MCP client of the gateway benchmark, the same for every server. A call counts only if its own text came back."""

import json
import random
import string

from bench.load import Caller

REVISION = "2025-06-18"


class EchoClient(Caller):
    """One session on one connection."""

    def __init__(self, port, tool, token=""):
        super().__init__(port, "POST", "/mcp", token=token, headers={"Accept": "application/json, text/event-stream"})
        self.tool, self.calls = tool, 0
        about = {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        headers = self._exchange({"id": 0, "method": "initialize", "params": about})
        self.headers["MCP-Protocol-Version"] = REVISION
        if session := headers.get(b"mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session.decode()
        self._exchange({"method": "notifications/initialized"})

    def reconnect(self):
        """Servers close a connection that lies idle. The session outlives it."""
        self.close()
        self.connect()
        return self

    def send(self):
        self.calls += 1
        # Plain words, since a long random string could be taken for a secret and redacted.
        self.text = " ".join("".join(random.choices(string.ascii_lowercase, k=6)) for _ in range(3))
        params = {"name": self.tool, "arguments": {"text": self.text}}
        self._post({"id": self.calls, "method": "tools/call", "params": params})

    def receive(self):
        body = super().receive()
        result = json.loads(body).get("result", {})
        # A refusal may quote the arguments, so the text alone proves nothing.
        assert not result.get("isError") and self.text in json.dumps(result.get("content")), body[:300]

    def _post(self, message):
        self.socket.sendall(self.request_with({"jsonrpc": "2.0", **message}))

    def _exchange(self, message):
        self._post(message)
        status, headers, body = self.read_reply()
        assert status.split()[1].startswith(b"2"), (status, body[:300])
        return headers
