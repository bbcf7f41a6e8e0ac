"""A single deadline for a whole network call. Waits are made in short steps, so that a cancellation is noticed."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeVar

from agents.errors import Failed

CALL_SECONDS = 20
STEP_SECONDS = 0.1

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float, cancelled: threading.Event) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds
        self._cancelled = cancelled

    def step(self) -> float:
        """How long the next wait may take. Raises `Failed` once the time is up or the call is cancelled."""
        if self._cancelled.is_set():
            raise Failed("cancelled", "The request was cancelled.")
        left = self._end - time.monotonic()
        if left <= 0:
            raise Failed("timed_out", f"The request did not finish in {self._seconds:g} seconds.")
        return min(left, STEP_SECONDS)

    def result(self, future: Future[T]) -> T:
        while not future.done():
            wait([future], self.step())
        return future.result()

    def wait_for(self, connection: socket.socket, operation: Callable[[], T]) -> T:
        """Repeat a socket operation for as long as it times out."""
        while True:
            connection.settimeout(self.step())
            try:
                return operation()
            except TimeoutError:
                continue

    def send_all(self, connection: socket.socket, data: bytes) -> None:
        # `sendall` cannot be resumed after a timeout, because it does not say how much it sent.
        view = memoryview(data)
        while view:
            view = view[self.wait_for(connection, partial(connection.send, view)) :]
