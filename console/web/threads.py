"""The thread pools on which the event loop runs the gate's synchronous code. Each thread keeps its database connection.

The shared pool never waits for a runner: a seat that works on one is served by that runner's own pool.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

from agents.models import Seat
from console.web import affinity

R = TypeVar("R")
Args = TypeVarTuple("Args")

THREADS = 8

_shared = ThreadPoolExecutor(THREADS, "gate")


async def in_thread(function: Callable[[*Args], R], *args: *Args) -> R:
    def call() -> R:
        affinity.follow()
        return function(*args)

    affinity.count_call()
    return await asyncio.get_running_loop().run_in_executor(_shared, call)


def for_seat(seat: Seat, function: Callable[[*Args], R], *args: *Args) -> R | Future[R]:
    """Called on a shared thread. Runs the function there or, if the seat works on a runner, hands it to that pool."""
    return _pool_of(seat.runner).submit(function, *args) if seat.runner else function(*args)


async def result_of(started: R | Future[R]) -> R:
    return await asyncio.wrap_future(started) if isinstance(started, Future) else started


@cache
def _pool_of(runner: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, f"gate for {runner}")
