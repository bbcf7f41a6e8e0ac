"""Clients of `/mcp` that show the wire: one over HTTP, one through `seatwarden mcp`."""

import itertools
import json
import socket
import subprocess
from contextlib import contextmanager

from tests.support.consoles import COMMAND, PATIENCE_SECONDS, until

ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(tool, id=1, /, **arguments):
    return message("tools/call", id, name=tool, arguments=arguments)


def with_progress(request):
    return request | {"params": request["params"] | {"_meta": {"progressToken": "p"}}}


def text_of(result):
    return "\n".join(block["text"] for block in result["content"])


def action_of(result):
    return result["_meta"]["seatwarden/action"]


def only_action(seat, status):
    [action] = until(lambda: seat.console.items("/actions", seat=seat.name, status=status))
    return action


class Peer:
    def __init__(self, seat, **headers):
        self.seat, self.url = seat, f"{seat.console.url}/mcp"
        self.headers = {"Accept": "application/json, text/event-stream"} | headers
        self._ids = itertools.count(100)

    def post(self, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self.seat.api.post(self.url, content=content, headers=self.headers | headers)

    def tools(self, **params):
        return {tool["name"]: tool for tool in self.post(message("tools/list", **params)).json()["result"]["tools"]}

    def call(self, tool, /, wait=None, **arguments):
        headers = {} if wait is None else {"Seatwarden-Wait": str(wait)}
        return self.post(call(tool, next(self._ids), **arguments), **headers).json()["result"]

    def ask(self, method, /, **params):
        """The result, or else the error."""
        answer = self.post(message(method, next(self._ids), **params)).json()
        return answer.get("result", answer.get("error"))

    @contextmanager
    def stream(self, body=None, path=""):
        """The data of each event on a stream that stays open."""
        with self.seat.api.stream("POST" if body else "GET", self.url + path, json=body, headers=self.headers) as reply:
            assert reply.status_code == 200
            data = (line[6:] for line in reply.iter_lines() if line.startswith("data: "))
            yield (json.loads(each) if each.startswith("{") else each for each in data)

    def events(self, body):
        with self.seat.api.stream("POST", self.url, json=body, headers=self.headers) as reply:
            yield from (json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: "))

    def begin(self, body):
        """A connection on which the request has been sent. Closing it is how a client gives up."""
        content = json.dumps(body)
        head = f"Host: localhost\r\nAuthorization: Bearer {self.seat.token}\r\nContent-Length: {len(content)}"
        connection = socket.create_connection(("127.0.0.1", self.seat.console.port), PATIENCE_SECONDS)
        connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n\r\n{content}".encode())
        return connection


class Piped:
    def __init__(self, console, token, *options):
        environment = console.environment | {"SEATWARDEN_TOKEN": token}
        self.process = subprocess.Popen(
            [*COMMAND, "mcp", *options], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == 0

    def send(self, body):
        print(body if isinstance(body, str) else json.dumps(body), file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, body):
        self.send(body)
        return self.read()
