"""A minimal HTTP client for generating load, with so little overhead that the figures measure the server."""

import json
import selectors
import socket
import time

import httpx


class Caller:
    """Sends one request again and again on a kept connection. A reply without `expected` in it is an error."""

    def __init__(self, port, method, path, body=None, token="", expected=b"", headers=None):
        payload = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost:{port}\r\nAuthorization: Bearer {token}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        head += f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n"
        self.request, self.expected = head.encode() + payload, expected
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")

    def __call__(self):
        self.send()
        return self.receive()

    def send(self):
        self.socket.sendall(self.request)

    def receive(self):
        status = self.replies.readline()
        headers = dict(line.lower().split(b":", 1) for line in iter(self.replies.readline, b"\r\n"))
        body = self.replies.read(int(headers[b"content-length"]))
        assert b" 200 " in status and self.expected in body, (status, body[:300])
        return body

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
