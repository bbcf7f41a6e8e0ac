"""MCP's stdio transport, for a connector that is a local command.

The command and all of its child processes are stopped when the transport closes or the console exits.
"""

import os
import re
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import orjson

from agents.confine.egress.deadline import Deadline
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import transport
from agents.connectors.answers import Answers
from agents.connectors.transport import MAX_MESSAGE_BYTES, Headers, MessageHandler, NotAccepted, Unavailable
from agents.errors import Failed, Problem, Uncertain
from agents.tools.base import Json

GRACE_SECONDS = 2
KEPT_ERROR_LINES = 20
MAX_ERROR_LINE_BYTES = 1 << 16
# It leads the process group, and reads a pipe that only the console holds. So it wakes even if the console is killed.
_GUARD = f"trap '' TERM HUP; read line; kill -TERM 0; sleep {GRACE_SECONDS}; kill -KILL 0"
# A message's id is at one of its ends, and can be found there even if the rest cannot be read.
_END_BYTES = 256
_ID = re.compile(rb'"id"\s*:\s*(\d{1,18})')


class Stdio:
    always_answers = False

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, hear: MessageHandler) -> None:
        self._answers = Answers(hear)
        self._writing = threading.Lock()
        self._closing = threading.Lock()
        self._ended = threading.Event()
        self._subscription: Json | None = None
        self._error_lines: deque[bytes] = deque(maxlen=KEPT_ERROR_LINES)
        self._start(command, env, cwd)
        self._error_reader = threading.Thread(target=self._read_errors, args=(self._process.stderr,), daemon=True)
        self._error_reader.start()
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def request(self, message: Json, headers: Headers, deadline: Deadline) -> Json:
        return self._answers.exchange(message, lambda: self.send(message, headers, deadline), deadline)

    def send(self, message: Json, headers: Headers, deadline: Deadline) -> None:
        line = orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE)
        while not self._writing.acquire(timeout=deadline.step()):
            pass
        try:
            if self._ended.is_set():
                raise _not_running()
            deadline.send_all(self._input, line)
        except (OSError, Failed) as error:
            # Half a line may have gone out. It is no message, but nothing can follow it.
            self._ended.set()
            raise (error if isinstance(error, Failed) else _not_running()) from None
        finally:
            self._writing.release()

    def listen(self, subscription: Json | None, headers: Headers) -> None:
        earlier, deadline = self._subscription, Deadline(GRACE_SECONDS, NEVER_STOPPED)
        if subscription and not (earlier and earlier["params"] == subscription["params"]):
            self._subscription = subscription
            with suppress(Problem):
                self.send(subscription, headers, deadline)
                if earlier:
                    params = {"requestId": earlier["id"]}
                    self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}, {}, deadline)

    def interrupted(self) -> bool:
        return self._ended.is_set() or self._process.poll() is not None

    def close(self, headers: Headers) -> None:
        self._ended.set()
        with self._closing:
            # Until the guard is reaped, no other process group can have its number.
            if self._guard.returncode is None:
                self._input.close()
                # The end of its input comes first, and some servers save their work on it.
                for number in (signal.SIGTERM, signal.SIGKILL):
                    with suppress(subprocess.TimeoutExpired):
                        self._process.wait(GRACE_SECONDS)
                    self._signal(number)
                self._guard.communicate()
                self._process.kill()
                self._process.wait()
        self._error_reader.join(GRACE_SECONDS)
        self._answers.fail_all(transport.lost("The connector's command ended before it answered."))

    def last_words(self) -> str:
        return b"".join(self._error_lines.copy()).decode(errors="replace").strip()

    def _start(self, command: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        pipe = subprocess.PIPE
        self._guard = start_guard()
        # A socket, since a write to one can time out.
        self._input, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = self._spawn(
                    command, env, cwd, stdin=theirs.fileno(), stdout=pipe, stderr=pipe, process_group=self._guard.pid
                )
        except OSError as error:
            self._input.close()
            self._guard.kill()
            self._guard.communicate()
            message = "The connector's command could not be started. Check its path and PATH."
            raise Unavailable("cannot_start", message, f"{error.filename}: {error.strerror}") from None

    def _spawn(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, **how: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, env=env, cwd=cwd, **how)

    def _signal(self, number: int) -> None:
        # The command may have killed its own group, guard and all.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, number)

    def _read(self, output: IO[bytes]) -> None:
        with output:
            while line := output.readline(MAX_MESSAGE_BYTES):
                if len(line) == MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
                    self._give_up(line[:_END_BYTES] + _rest_of_line(output), transport.too_large())
                elif (message := transport.decode(line)) is None:
                    # Most such lines are banners that belong on stderr, and name no request.
                    self._give_up(line[:_END_BYTES] + line[-_END_BYTES:], transport.malformed())
                else:
                    self._answers.take(message)
        self.close({})

    def _read_errors(self, errors: IO[bytes]) -> None:
        with errors:
            while line := errors.readline(MAX_ERROR_LINE_BYTES):
                self._error_lines.append(line)

    def _give_up(self, ends: bytes, problem: Uncertain) -> None:
        for found in _ID.findall(ends):
            self._answers.fail(int(found), problem)


def start_guard() -> subprocess.Popen[bytes]:
    """The leader of a new process group, all of which it ends when the console does."""
    return subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, env={}, cwd="/", process_group=0)


def _rest_of_line(output: IO[bytes]) -> bytes:
    """Skip to the end of the line, and return its last bytes."""
    end = b""
    while not end.endswith(b"\n") and (piece := output.readline(MAX_MESSAGE_BYTES)):
        end = (end + piece[-_END_BYTES:])[-_END_BYTES:]
    return end


def _not_running() -> NotAccepted:
    return NotAccepted("not_running", "The connector's command has ended. `seatwarden connector show` has its output.")
