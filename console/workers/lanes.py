"""A Celery pool with separate threads for each lane, so that slow actions never delay quick ones.

A lane has threads only while it has work, so an action that waits for the operator uses none.
"""

import functools
import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from django.db import connection

from agents.queue.dispatch import MODEL_LANE
from console.web import affinity

logger = logging.getLogger(__name__)

# These only wait for a model, and a whole crew must be able to do so at once.
MODEL_THREADS = 64
IDLE_SECONDS = 5.0

# A process has one pool, and its broker's transport asks after the lanes too.
_lanes: dict[str, "Lane"] = {}
_closed = threading.Event()
_freed = threading.Event()
_opening = threading.Lock()


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._most = MODEL_THREADS if name == MODEL_LANE else threads
        self.unfinished = 0
        self._tasks: deque[Callable[[], object]] = deque()
        self._threads: set[threading.Thread] = set()
        self._idle = 0
        self._closed = False
        self._changed = threading.Condition(threading.Lock())

    @property
    def has_room(self) -> bool:
        return self.unfinished < self._most

    def put(self, task: Callable[[], object]) -> None:
        with self._changed:
            self._tasks.append(task)
            self.unfinished += 1
            if len(self._tasks) > self._idle and len(self._threads) < self._most:
                thread = threading.Thread(target=self._work, name=self._name)
                self._threads.add(thread)
                thread.start()
            self._changed.notify()

    def close(self) -> list[threading.Thread]:
        """Begin no more tasks. The threads that are returned end with the task that each has in hand."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            return list(self._threads)

    def _work(self) -> None:
        while task := self._next():
            affinity.follow()
            try:
                task()
            except Exception:
                logger.exception("Celery could not run a task in the lane %s", self._name)
            with self._changed:
                self.unfinished -= 1
            _freed.set()
        connection.close()

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._tasks or self._closed, IDLE_SECONDS)
            self._idle -= 1
            if self._tasks and not self._closed:
                return self._tasks.popleft()
            self._threads.remove(threading.current_thread())
            return None


class LanePool(BasePool):  # type: ignore[misc]
    body_can_be_buffer = True
    signal_safe = False

    # Asked on the lane's thread, just before each task.
    may_begin: Callable[[], bool] = staticmethod(lambda: True)

    def on_apply(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        callback: Callable[..., Any],
        accept_callback: Callable[..., Any],
        **_: Any,
    ) -> None:
        _task, _id, headers, *_body = args
        name, task = headers["lane"], functools.partial(apply_target, target, args, kwargs, callback, accept_callback)
        with _opening:
            if _closed.is_set():
                return
            if name not in _lanes:
                _lanes[name] = Lane(name, self.limit)
            _lanes[name].put(lambda: self.may_begin() and task())

    def on_stop(self) -> None:
        for thread in close():
            thread.join()


def has_room(name: str) -> bool:
    return not _closed.is_set() and (name not in _lanes or _lanes[name].has_room)


def unfinished(name: str) -> int:
    return _lanes[name].unfinished if name in _lanes else 0


def wait_for_room(seconds: float) -> None:
    _freed.wait(seconds)
    _freed.clear()


def close() -> list[threading.Thread]:
    """Let running actions end on the threads that are returned. Those not yet claimed stay queued in the database."""
    with _opening:
        _closed.set()
        return [thread for lane in _lanes.values() for thread in lane.close()]
