"""Starts consoles and workers as forks of a process that has done their imports, which are most of a start's cost.

A fork runs the command's own `main`, with its own environment and data folder, and can be killed like any process.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

from console.local import backends

# Nothing reads these at import. A console that is given any other variable is started afresh.
READ_LATER = ("SEATWARDEN_", "XDG_STATE_HOME", "SSL_CERT_FILE", "PYTEST_CURRENT_TEST")
# Whether these are set decides what is imported, so each combination has a server. Nothing connects to these URLs.
STAND_INS = {
    backends.DATABASE.variable: "postgresql://nobody@127.0.0.1:1/none",
    backends.REDIS.variable: "redis://127.0.0.1:1/0",
}


class ForkServers(ExitStack):
    """Each is started when it is first needed."""

    def __init__(self, environment):
        super().__init__()
        self._environment, self._servers, self._lock = environment, {}, threading.Lock()

    def can_serve(self, environment):
        return all(name.startswith(READ_LATER) for name, _ in environment.items() - self._environment.items())

    def fork(self, arguments, environment, log):
        chosen = tuple((name, url) for name, url in STAND_INS.items() if environment.get(name))
        with self._lock:
            if chosen not in self._servers:
                self._servers[chosen] = ForkServer(self._environment | dict(chosen))
                self.callback(self._servers[chosen].close)
        return Fork(self._servers[chosen], arguments, environment, log)


class ForkServer:
    def __init__(self, environment):
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-m", "tests.support.fork_server", str(theirs.fileno())]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with theirs:
            self._process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()], **pipes)

    def ask(self, request, streams=()):
        with self._lock:
            socket.send_fds(self._channel, [json.dumps(request).encode()], streams)
            reply = self._channel.recv(32)
        assert reply, "the fork server has ended"
        return int(reply)

    def close(self):
        with self._process:
            self._channel.close()


class Fork:
    """As much of `subprocess.Popen` as the tests use, with pipes of text for `stdin` and `stdout`."""

    def __init__(self, server, arguments, environment, log):
        (their_input, own_input), (own_output, their_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(own_input, "w"), os.fdopen(own_output)
        self.args, self.returncode, self._server, self._lock = arguments, None, server, threading.Lock()
        try:
            request = {"arguments": arguments, "environment": {name: str(environment[name]) for name in environment}}
            self.pid = server.ask(request, [their_input, their_output, log.fileno()])
        finally:
            os.close(their_input)
            os.close(their_output)
        # It becomes readable when the process ends. The server reaps only when asked, so the pid stays this one's.
        self._ended = os.fdopen(os.pidfd_open(self.pid), "rb", buffering=0)

    def poll(self):
        with self._lock:
            if self.returncode is None and self._ends_within(0):
                self.returncode = self._server.ask({"reap": self.pid})
                self._ended.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None and not self._ends_within(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, timeout=None):
        """The rest of the output is dropped."""
        self.wait(timeout)
        self.stdout.close()

    def _ends_within(self, seconds):
        watcher = select.poll()
        watcher.register(self._ended, select.POLLIN)
        return bool(watcher.poll(seconds and seconds * 1000))
