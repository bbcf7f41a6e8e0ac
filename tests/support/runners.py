"""`seatwarden runner serve` in a process of its own, and what tests put on the way to it."""

import itertools
import json
import os
import re
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.consoles import COMMAND, PATIENCE_SECONDS, ROOT, Program, Seat, reserved_port

EVERYTHING = ("--allow-write", "--allow-shell", "--allow-network")

_numbers = itertools.count(1)


class Runner(Program):
    def __init__(self, folder, *flags, host="127.0.0.1", prefix=()):
        self.root, self.home, self.log = folder / "root", folder / "home", folder / "runner.log"
        self.root.mkdir(parents=True, exist_ok=True)
        self.name, self.flags, self.host, self.port, self._prefix = f"runner{next(_numbers)}", flags, host, 0, prefix
        self.console = None
        self.environment = os.environ | {"SEATWARDEN_HOME": str(self.home), "PYTHONPATH": str(ROOT)}

    def __enter__(self):
        return self.start(*self.flags)

    def __exit__(self, *_):
        if self.console:
            self.revoke()
        self.stop()

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    def start(self, *flags):
        """Started again, it listens on the same port."""
        place = ["--root", str(self.root), "--host", self.host, "--port", str(self.port or reserved_port())]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._prefix, *COMMAND, "runner", "serve", *place, *flags],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.code = None
        for line in self.process.stdout:
            if code := re.match(r"Pairing code: (\d{6})", line):
                self.code = code[1]
            if serving := re.match(r"Serving .* port (\d+)", line):
                self.port = int(serving[1])
                return self
        raise AssertionError(self.log.read_text())

    def connect(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return connect(f"wss://{self.address}/", ssl=context, proxy=None)

    def pair(self, console, address=None):
        self.console = console
        console.call("POST", "/runners", {"name": self.name, "address": address or self.address, "code": self.code})
        return self

    def revoke(self):
        """Once that is acknowledged, the console no longer visits the port, which another test may get next."""
        return self.console.call("POST", f"/runners/{self.name}/revoke")

    def check(self):
        return self.console.call("POST", f"/runners/{self.name}/check")

    def seat(self, files=None, **choices):
        for path, content in (files or {}).items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(content)
        made = self.console.call("POST", "/seats", {"name": f"far{next(_numbers)}", "runner": self.name, **choices})
        return Seat(self.console, made["name"], made["token"], self.root)


class Relay:
    """Passes bytes on to a port on loopback, until it is cut."""

    def __init__(self, port):
        self._port, self._sockets = port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class Middleman:
    """Ends TLS with the certificate in `pem`, and passes each message on. With the runner's own certificate it stands
    for a runner that misbehaves: `alter` is given each reply with its order's capability, and None loses the reply."""

    def __init__(self, runner, pem=None):
        self._runner, self.orders, self._onward = runner, [], []
        self.alter = lambda reply, capability: reply
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.num_tickets = 0
        context.load_cert_chain(pem or runner.home / "runner" / "tls.pem")
        self._server = serve(self._pass_on, "127.0.0.1", 0, ssl=context, compression=None)
        self.address = f"127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # A revoked runner answers no order, and the server waits for each of its handlers.
        for far in self._onward:
            far.close()
        self._server.shutdown()

    def _pass_on(self, near):
        with suppress(ConnectionClosed, TimeoutError), self._runner.connect() as far:
            self._onward.append(far)
            for text in near:
                sent = json.loads(text)
                far.send(text)
                reply = json.loads(far.recv(PATIENCE_SECONDS))
                if sent["type"] == "order":
                    self.orders.append(sent)
                    reply = self.alter(reply, json.loads(sent["capability"]["text"]))
                if reply is None:
                    return
                near.send(json.dumps(reply))
