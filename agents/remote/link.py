"""The console's TLS WebSocket connections to a runner.

No order is sent until the runner has presented the certificate that was pinned in pairing.
"""

import hashlib
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from agents.models import Action
from agents.runner import redaction
from agents.runner.messages import (
    FROM_RUNNER,
    MAX_MESSAGE_BYTES,
    Message,
    Order,
    Printed,
    Question,
    Reply,
    Step,
    Stop,
    Work,
)
from agents.runner.sockets import PING_SECONDS, PONG_SECONDS, limit_sending
from vault import store

CONNECT_SECONDS = 5
REPLY_SECONDS = 30
# How long a runner has to reply once it is told to stop.
STOP_SECONDS = 10
LOOK_SECONDS = 0.05
IDLE_LINKS = 4

_idle: dict[tuple[str, str], list["Link"]] = {}
_lock = threading.Lock()


class RunnerError(Exception):
    """The runner cannot be heard, or makes no sense. The text completes "The runner ..."."""


@dataclass(frozen=True)
class RunnerRequest:
    step: Step
    job: Message | None = None
    action: Action | None = None
    seconds: float = REPLY_SECONDS
    stopped: threading.Event | None = None
    progress: Callable[[str], None] | None = None
    start: str = ""


class Link:
    def __init__(self, address: str) -> None:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        self._address, self._cleanup = address, ExitStack()
        self._failures = (OSError, WebSocketException)
        place = urlsplit(f"//{address}")
        try:
            # Given a socket, the library follows no redirect and uses no proxy.
            plain = socket.create_connection((place.hostname, place.port or 0), CONNECT_SECONDS)
            plain.settimeout(None)
            limit_sending(plain)
            self._socket = self._cleanup.enter_context(
                connect(
                    f"wss://{address}/",
                    sock=plain,
                    ssl=_tls(),
                    compression=None,
                    open_timeout=CONNECT_SECONDS,
                    close_timeout=1,
                    ping_interval=PING_SECONDS,
                    ping_timeout=PONG_SECONDS,
                    max_size=MAX_MESSAGE_BYTES,
                    max_queue=2,
                )
            )
            assert isinstance(self._socket.socket, ssl.SSLSocket)
            self.certificate = hashlib.sha256(self._socket.socket.getpeercert(binary_form=True) or b"").hexdigest()
        except (*self._failures, ValueError) as error:
            self.close()
            raise RunnerError(f"does not answer at {address}") from error

    @property
    def is_open(self) -> bool:
        return self._socket.state.name == "OPEN"

    def close(self) -> None:
        self._cleanup.close()

    def send(self, message: Message) -> None:
        try:
            self._socket.send(message.model_dump_json())
        except self._failures as error:
            raise RunnerError("was cut off") from error

    def receive(self, seconds: float) -> str | bytes | None:
        try:
            return self._socket.recv(seconds)
        except TimeoutError:
            return None
        except self._failures as error:
            raise RunnerError("was cut off") from error

    def converse(self, order: Order, errand: RunnerRequest) -> Reply:
        """Give the order and wait for its reply. After that the link is not the caller's to use."""
        try:
            reply = self._converse(order, errand)
        except BaseException:
            self.close()
            raise
        self.release()
        return reply

    def release(self) -> None:
        with _lock:
            idle = _idle.setdefault((self._address, self.certificate), [])
            idle.append(self)
            surplus = idle.pop(0) if len(idle) > IDLE_LINKS else None
        if surplus:
            surplus.close()

    def _converse(self, order: Order, errand: RunnerRequest) -> Reply:
        stopped, deadline = errand.stopped, time.monotonic() + errand.seconds
        self.send(order)
        while time.monotonic() < deadline:
            if stopped and stopped.is_set():
                self.send(Stop())
                stopped, deadline = None, min(deadline, time.monotonic() + STOP_SECONDS)
            if (text := self.receive(LOOK_SECONDS)) is None:
                continue
            try:
                match FROM_RUNNER.validate_json(text):
                    case Reply() as reply:
                        return reply
                    case Printed() as printed if errand.progress:
                        errand.progress(store.redactor().text(printed.text))
                    case Question() as question:
                        # Each answer tests a guess at a secret, and even a revoked runner is still visited.
                        if not (isinstance(errand.job, Work) and errand.job.ask):
                            raise RunnerError("asked what to mask when it had nothing to read")
                        self.send(redaction.answer(question, store.redactor()))
            except ValueError as error:
                raise RunnerError("sent a message that makes no sense") from error
        raise RunnerError("did not reply in time")


def to(address: str, certificate: str) -> Link:
    while True:
        with _lock:
            idle = _idle.get((address, certificate))
            link = idle.pop() if idle else None
        if link is None:
            break
        if link.is_open:
            return link
        link.close()
    link = Link(address)
    if link.certificate != certificate:
        link.close()
        raise RunnerError(f"at {address} shows another certificate than the one that was paired")
    return link


@cache
def _tls() -> ssl.SSLContext:
    """No authority vouches for a runner. The handshake still proves that it holds its certificate's key."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
