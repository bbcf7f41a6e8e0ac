"""Starts and stops the ComfyUI server with the operator's command.

It is trusted, and runs outside the sandbox. It and its children end with the console, even if that is killed. A server
that the console did not start is never signalled.
"""

import os
import signal
import subprocess
import threading
from collections import deque
from contextlib import suppress
from typing import Literal

from agents.comfy.models import Sidecar
from agents.confine.egress.connections import connect
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import stdio
from agents.connectors.launch import INHERITED
from agents.core import installation, own_ports, pubsub
from agents.core.pubsub import Topic
from agents.errors import Failed, Refused
from agents.states import Actor
from audit.events import EventName
from audit.writer import record
from vault import store

MAX_START_SECONDS = 180
MAX_QUOTED_LENGTH = 1000
PROBE_SECONDS = 3
STOP_SECONDS = 5

State = Literal["stopped", "starting", "running", "external"]


class _Server:
    def __init__(self, sidecar: Sidecar) -> None:
        self.lines: deque[bytes] = deque(maxlen=stdio.KEPT_ERROR_LINES)
        self._ending = threading.Lock()
        self._guard = stdio.start_guard()
        try:
            self.process = subprocess.Popen(
                sidecar.command,
                cwd=sidecar.cwd,
                env={name: os.environ[name] for name in INHERITED if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=self._guard.pid,
            )
        except OSError as error:
            self._guard.kill()
            self._guard.communicate()
            message = f"ComfyUI could not be started ({error.filename}: {error.strerror}). Check its command."
            raise Failed("cannot_start", message) from None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def end(self) -> None:
        with self._ending:
            # Until the guard is reaped, no other process group can have its number.
            if self._guard.returncode is None:
                for number in (signal.SIGTERM, signal.SIGKILL):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self._guard.pid, number)
                    with suppress(subprocess.TimeoutExpired):
                        self.process.wait(STOP_SECONDS)
                self._guard.communicate()
        self._reader.join(stdio.GRACE_SECONDS)

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            while line := output.readline(stdio.MAX_ERROR_LINE_BYTES):
                self.lines.append(line)


_lock = threading.Lock()
# The latest one. It is kept once it has ended, for its output.
_server: _Server | None = None


def identity(sidecar: Sidecar) -> str:
    return repr((sidecar.url, sidecar.command, sidecar.cwd))


def reach_of(sidecar: Sidecar) -> Reach:
    """The address is the operator's own choice, so it may be private. It is still never the console's own."""
    url, proxy = parse_url(sidecar.url), installation.current().proxy
    # A private host is not reached through the proxy, so only one with TLS and a name is taken for a public one.
    private = () if proxy and url.scheme == "https" and not url.host.addresses else (str(url.endpoint),)
    return Reach(private_hosts=private, own_ports=own_ports.current(), proxy=proxy)


def is_listening(sidecar: Sidecar) -> bool:
    deadline = Deadline(PROBE_SECONDS, NEVER_STOPPED)
    with suppress(Failed, Refused), connect(parse_url(sidecar.url).endpoint, reach_of(sidecar), deadline, tunnel=True):
        return True
    return False


def is_running() -> bool:
    return _server is not None and _server.process.poll() is None


def state(sidecar: Sidecar) -> State:
    if is_listening(sidecar):
        return "running" if is_running() else "external"
    return "starting" if is_running() else "stopped"


def output() -> str:
    return store.redactor().text(b"".join(_server.lines.copy()).decode(errors="replace").strip()) if _server else ""


def start(sidecar: Sidecar, actor: Actor, cancelled: threading.Event) -> State:
    """Returns once it listens, which ComfyUI does only after it has loaded its nodes."""
    global _server
    with _lock:
        found = state(sidecar)
        if found in ("running", "external"):
            return found
        if found == "stopped":
            if not sidecar.command:
                raise Failed("no_command", "ComfyUI has no start command. Add one to its settings.")
            if _server:
                _server.end()
            payload = {"summary": "start ComfyUI", "command": sidecar.command}
            record(EventName.COMFY_STARTED, actor=actor, payload=payload)
            _server = _Server(sidecar)
        server = _server
    assert server
    try:
        _wait_for(server, sidecar, Deadline(MAX_START_SECONDS, cancelled))
    except Failed as failure:
        # Whoever only joined a start leaves it to go on.
        if found == "stopped":
            server.end()
        if failure.code == "cancelled":
            raise
        cause = failure.message if failure.code == "ended" else f"ComfyUI did not listen at {sidecar.url} in time."
        raise Failed("cannot_start", f"{cause} Its last output: {output()[-MAX_QUOTED_LENGTH:] or 'none'}") from None
    finally:
        pubsub.publish(Topic.CONNECTORS)
    return "running"


def stop(actor: Actor) -> bool:
    """Whether the console had one running."""
    with _lock:
        if was_running := is_running():
            record(EventName.COMFY_STOPPED, actor=actor, payload={"summary": "stop ComfyUI"})
        if _server:
            _server.end()
    pubsub.publish(Topic.CONNECTORS)
    return was_running


def stop_own(sidecar: Sidecar, actor: Actor) -> None:
    if not stop(actor) and is_listening(sidecar):
        raise Failed("not_ours", "This ComfyUI was not started by the console. Stop it where it was started.")


def _wait_for(server: _Server, sidecar: Sidecar, deadline: Deadline) -> None:
    while not is_listening(sidecar):
        with suppress(subprocess.TimeoutExpired):
            raise Failed("ended", f"ComfyUI ended with exit code {server.process.wait(deadline.step())}.")
