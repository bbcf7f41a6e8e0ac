"""Upstreams for tests, and the connectors that lead to them."""

import itertools
import json
import secrets
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agents.connectors import scripted

ALLOW_ALL = '[[rule]]\nname = "connectors"\ndecision = "allow"\ntool = "mcp.*"\neven_if_tainted = true\n'


def event(reply):
    return f": note\r\nevent: message\r\ndata: {scripted.spelled(reply)}\r\n\r\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.site = self.server.site
        self.site.connections.append(self.connection)

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET

    def do_POST(self):
        self.site.requests.append((self.path, self.headers))
        self.serve(json.loads(self.body()))

    def serve(self, message):
        site, headers = self.site, {}
        if message.get("method") == "tools/call":
            site.called_over.add(self.connection)
        if site.override:
            return self.reply(*site.override)
        if message.get("method") == "initialize":
            site.sessions.add(session := secrets.token_hex(8))
            headers["Mcp-Session-Id"] = session
        elif self.headers["Mcp-Session-Id"] not in site.sessions:
            return self.reply(site.forgotten if "Mcp-Session-Id" in self.headers else 400)
        if "first" in message.get("params", {}).get("arguments", {}):
            return self.stream(site.script.replies(message))
        replies = list(site.script.replies(message))
        if scripted.HANG_UP in replies:
            self.close_connection = True
            return None
        if len(replies) == 1 and not site.streams:
            return self.reply(200, headers | {"Content-Type": "application/json"}, scripted.spelled(replies[0]))
        events = "".join(map(event, replies))
        return self.reply(200 if replies else 202, headers | {"Content-Type": "text/event-stream"}, events)

    def stream(self, replies):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for reply in replies:
            self.wfile.write(event(reply).encode())

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"])).decode()

    def reply(self, status, headers=None, body=""):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body.encode())}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """The console hangs up on purpose in several tests."""


class Site:
    """The script over HTTP, with sessions."""

    handler = Handler

    def __init__(self, script, tls=None):
        self.script, self.tls, self.streams, self.forgotten = script, tls, False, 404
        self.requests, self.override, self.port = [], None, 0
        self.start()

    def start(self):
        self.sessions, self.connections, self.called_over = set(), [], set()
        self._server = Server(("127.0.0.1", self.port), self.handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self._server.site, self.port = self, self._server.server_port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.choices = {"url": f"{self.origin}/mcp"}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Program:
    """The script on stdio."""

    def __init__(self, script):
        self.script = script
        self.choices = {"command": [sys.executable, "-I", "-S", scripted.__file__, str(script.folder)]}


class Connector:
    _numbers = itertools.count(1)

    def __init__(self, console, choices):
        self.console, self.name = console, choices.get("name") or f"up{next(self._numbers)}"
        self.path = f"/connectors/{self.name}"
        self.added = console.call("POST", "/connectors", choices | {"name": self.name})

    def tool(self, name="echo"):
        return f"mcp.{self.name}.{name}"

    def trust(self, **body):
        self.console.call("POST", f"{self.path}/trust", body or None)
        return self

    def read(self):
        return self.console.call("GET", self.path)

    def check(self):
        return self.console.call("POST", f"{self.path}/check")

    def tools(self, field="state"):
        return {tool["name"]: tool[field] for tool in self.read()["tools"]}


def remove_all(console):
    for connector in console.items("/connectors"):
        console.call("DELETE", f"/connectors/{connector['name']}")
    for secret in console.items("/secrets"):
        if secret["seats"] == ["_connectors"]:
            console.call("DELETE", f"/secrets/{secret['name']}?unmask=true")
