"""The long-lived threads on which the event loop runs the gate's synchronous code. Each keeps its connection."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

R = TypeVar("R")
Args = TypeVarTuple("Args")

_pool = ThreadPoolExecutor(max_workers=8, thread_name_prefix="gate")


def in_thread(function: Callable[[*Args], R], *args: *Args) -> Awaitable[R]:
    return asyncio.get_running_loop().run_in_executor(_pool, function, *args)
