"""A Celery pool with separate threads for each lane, so that slow actions can never keep quick ones waiting."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from celery.concurrency.thread import ApplyResult

# Threads start only when they are needed.
THREADS_PER_LANE = 16


class LanePool(BasePool):  # type: ignore[misc]
    body_can_be_buffer = True
    signal_safe = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lanes: dict[str, ThreadPoolExecutor] = {}

    def on_apply(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        callback: Callable[..., Any],
        accept_callback: Callable[..., Any],
        **_: Any,
    ) -> Any:
        _task, _id, headers, *_body = args
        lane = headers["lane"]
        if lane not in self._lanes:
            self._lanes[lane] = ThreadPoolExecutor(THREADS_PER_LANE, thread_name_prefix=lane)
        return ApplyResult(self._lanes[lane].submit(apply_target, target, args, kwargs, callback, accept_callback))

    def on_stop(self) -> None:
        """Let running actions end. Those not yet claimed stay queued in the database, for the next start."""
        lanes = list(self._lanes.values())
        for lane in lanes:
            lane.shutdown(wait=False, cancel_futures=True)
        for lane in lanes:
            lane.shutdown()
