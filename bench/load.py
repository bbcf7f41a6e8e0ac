"""A minimal HTTP client for generating load, with so little overhead that the figures measure the server."""

import json
import selectors
import socket
import time

import httpx


class Caller:
    """Sends one request again and again on a kept connection. A reply without `expected` in it is an error."""

    def __init__(self, port, method, path, body=None, token="", expected=b"", headers=None):
        self.line = f"{method} {path} HTTP/1.1\r\n"
        self.headers = {"Host": f"localhost:{port}", "Authorization": f"Bearer {token}", **(headers or {})}
        self.request, self.expected = self.request_with(body), expected
        self.port = port
        self.connect()

    def connect(self):
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.replies = self.socket.makefile("rb")

    def __call__(self):
        self.send()
        return self.receive()

    def request_with(self, body):
        payload = b"" if body is None else json.dumps(body).encode()
        headers = self.headers | {"Content-Type": "application/json", "Content-Length": len(payload)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.line}{head}\r\n".encode() + payload

    def send(self):
        self.socket.sendall(self.request)

    def receive(self):
        status, _, body = self.read_reply()
        assert b" 200 " in status and self.expected in body, (status, body[:300])
        return body

    def read_reply(self):
        """Its status line, its headers by lower-case name, and its body."""
        status = self.replies.readline()
        assert status, "the server closed the connection"
        fields = (line.split(b":", 1) for line in iter(self.replies.readline, b"\r\n"))
        headers = {name.lower(): value.strip() for name, value in fields}
        if b"content-length" in headers:
            return status, headers, self.replies.read(int(headers[b"content-length"]))
        body = b""
        while size := int(self.replies.readline(), 16):
            body += self.replies.read(size + 2)[:-2]
        self.replies.readline()
        return status, headers, body

    def close(self):
        self.replies.close()
        self.socket.close()


def acting(seat, tool, args, wait=60):
    """A caller that takes one action, which must succeed."""
    body = {"tool": tool, "args": args, "wait": wait}
    return Caller(seat.console.port, "POST", "/api/v1/actions", body, seat.token, b'"status":"succeeded"')


def page_reader(console):
    """A function that reads a page as a signed-in browser does, without rendering it."""
    client = httpx.Client(follow_redirects=True, trust_env=False)
    root = str(client.get(console.link()).url)
    return lambda path: client.get(root + path).raise_for_status()


def throughput(make_caller, clients=16, seconds=3):
    """Calls a second, with each client sending its next as soon as the last is answered."""
    selector, calls = selectors.DefaultSelector(), 0
    for caller in [make_caller() for _ in range(clients)]:
        caller()
        selector.register(caller.socket, selectors.EVENT_READ, caller)
    began = time.perf_counter()
    for key in selector.get_map().values():
        key.data.send()
    while selector.get_map():
        for key, _ in selector.select():
            key.data.receive()
            calls += 1
            if time.perf_counter() - began < seconds:
                key.data.send()
            else:
                selector.unregister(key.fileobj)
                key.data.close()
    return calls / (time.perf_counter() - began)
