"""One command that has joined a lasting sandbox: its output, its exit code, and stopping it and its descendants."""

import fcntl
import json
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from agents.confine.sandbox.process import KILLED, READ_BYTES, TICK_MILLISECONDS
from agents.errors import Failed

if TYPE_CHECKING:
    from agents.confine.sandbox.lasting import LastingSandbox

# Processes that start others faster than they are found are ended with the whole sandbox.
MAX_KILL_ROUNDS = 500
SECONDS_BETWEEN_KILL_ROUNDS = 0.01
# Keeps a background process that prints without end from taking up the console's time.
SECONDS_BETWEEN_READS = 0.005


class SandboxEnded(Failed):
    def __init__(self, cause: str = "its processes have just been stopped") -> None:
        super().__init__("sandbox_ended", f"The draft's sandbox could not do this ({cause}). Try again.")


class Replies:
    """The holder's answers to one request."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.descriptors: list[int] = []
        self.unread = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def send(self, request: dict[str, Any]) -> None:
        with suppress(OSError):
            self.channel.sendall(json.dumps(request).encode() + b"\n")

    def next(self) -> dict[str, Any]:
        while b"\n" not in self.unread:
            try:
                data, descriptors, _, _ = socket.recv_fds(self.channel, READ_BYTES, 1)
            except OSError:
                data = b""
            if not data:
                raise SandboxEnded
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            self.unread += data
            self.descriptors += descriptors
        line, _, self.unread = self.unread.partition(b"\n")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise SandboxEnded(reply["error"])
        return reply


class Joined:
    """Leaving its block stops nothing: what it left running goes on, and what that prints is dropped."""

    def __init__(self, sandbox: "LastingSandbox", pid: int, stream: int, replies: Replies) -> None:
        self.pid = pid
        # The pipe that it writes to, or the master of its terminal.
        self.stream = stream
        self.exit_code: int | None = None
        self._sandbox, self._replies = sandbox, replies
        self._drained = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.channel.close()
        if self._drained or os.isatty(self.stream):
            os.close(self.stream)
        else:
            # A background process would be killed by its next write to a closed pipe.
            threading.Thread(target=self._drain, name="sandbox", daemon=True).start()

    def fileno(self) -> int:
        """A descriptor that becomes readable when it ends. Call `poll` before waiting for that."""
        return self._replies.channel.fileno()

    def output(self) -> Iterator[bytes]:
        """What it prints until it ends, with no bytes at each tick of silence."""
        poller = select.poll()
        for source in (self.stream, self._replies.channel):
            poller.register(source, select.POLLIN)
        while not self._replies.unread:
            ready = dict(poller.poll(TICK_MILLISECONDS))
            if self._replies.channel.fileno() in ready:
                break
            yield self.read() if ready else b""
            if ready and self._drained:
                poller.unregister(self.stream)
        self.wait()
        yield from self._buffered()

    def read(self) -> bytes:
        """Wait for more output. With none, no process has the stream open any longer."""
        try:
            data = os.read(self.stream, READ_BYTES)
        except OSError:  # that is how a terminal ends
            data = b""
        self._drained = not data
        return data

    def poll(self) -> int | None:
        """The exit code, if it has ended."""
        poller = select.poll()
        poller.register(self._replies.channel, select.POLLIN)
        return self.wait() if self._replies.unread or poller.poll(0) else self.exit_code

    def wait(self) -> int:
        if self.exit_code is None:
            try:
                self.exit_code = self._replies.next()["exit_code"]
            except SandboxEnded:
                self.exit_code = KILLED
        return self.exit_code

    def terminate(self, number: signal.Signals = signal.SIGTERM) -> None:
        """Ask its processes to end. Its own shell then ends with their exit code."""
        processes = self._sandbox.processes
        processes.send(number, (pid for pid in processes.tree(self.pid) if pid != self.pid))

    def kill(self) -> None:
        """The command's own shell goes last, since it is what keeps orphans within reach."""
        processes = self._sandbox.processes
        for _ in range(MAX_KILL_ROUNDS):
            if not (found := processes.tree(self.pid)):
                return
            processes.send(signal.SIGSTOP, found)
            processes.send(signal.SIGKILL, [pid for pid in found if pid != self.pid] or found)
            time.sleep(SECONDS_BETWEEN_KILL_ROUNDS)
        self._sandbox.kill()

    def _buffered(self) -> Iterator[bytes]:
        """What is in the stream now. A background process may keep it open, or keep filling it."""
        poller = select.poll()
        poller.register(self.stream, select.POLLIN)
        room = READ_BYTES if os.isatty(self.stream) else fcntl.fcntl(self.stream, fcntl.F_GETPIPE_SZ)
        while room > 0 and poller.poll(0) and (data := self.read()):
            room -= len(data)
            yield data

    def _drain(self) -> None:
        while self.read():
            time.sleep(SECONDS_BETWEEN_READS)
        os.close(self.stream)
