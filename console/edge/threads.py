"""The long-lived threads on which the event loop runs the gate's synchronous code. Each keeps its connection."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

from agents.remote import patience

R = TypeVar("R")
Args = TypeVarTuple("Args")

THREADS = 8

_pool = ThreadPoolExecutor(THREADS, "gate", initializer=patience.never_wait)


async def in_thread(function: Callable[[*Args], R], *args: *Args) -> R:
    loop = asyncio.get_running_loop()
    try:
        return await loop.run_in_executor(_pool, function, *args)
    except patience.WouldWait as waiting:
        pool = _pool_of(waiting.runner)
    return await loop.run_in_executor(pool, function, *args)


@cache
def _pool_of(runner: str) -> ThreadPoolExecutor:
    """A slow runner keeps only its own seats waiting."""
    return ThreadPoolExecutor(THREADS, f"gate for {runner}")
