"""The threads on which the egress proxy's clients use the database, so that none of them holds a connection to it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

THREADS = 4

_pool = ThreadPoolExecutor(THREADS, "egress gate")


def with_database(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """The function must not wait for the operator or the network, nor call this in turn."""
    return _pool.submit(function, *args, **kwargs).result()
