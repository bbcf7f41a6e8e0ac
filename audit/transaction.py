"""Write transactions. When a `transactional` function returns, all that it wrote is on disk; when it raises, none is.

Writers that arrive while a commit is being synced share the next one: the first to get its turn runs all their
functions, each in a savepoint. Queueing here also spares them SQLite's own wait, which polls with growing sleeps.
So such a function may run on another thread than its caller's, and must be short: no tool, no network, no wait.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection, transaction

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class _Write:
    function: Callable[[], Any]
    done: bool = False
    value: Any = None
    error: BaseException | None = None


_waiting: deque[_Write] = deque()
_turn = threading.Lock()


def transactional(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def committed(*args: P.args, **kwargs: P.kwargs) -> R:
        if connection.in_atomic_block:
            return function(*args, **kwargs)
        write = _Write(functools.partial(function, *args, **kwargs))
        _waiting.append(write)
        with _turn:
            if not write.done:
                _commit([_waiting.popleft() for _ in range(len(_waiting))])
        if write.error:
            raise write.error
        return cast(R, write.value)

    return committed


def after_commit(callback: Callable[[], object]) -> None:
    """A failing callback is logged. It cannot take back the commit, so it must not look as if it had."""
    transaction.on_commit(callback, robust=True)


def _commit(writes: list[_Write]) -> None:
    try:
        with transaction.atomic():
            if len(writes) == 1:
                writes[0].value = writes[0].function()
            else:
                for write in writes:
                    _attempt(write)
                if connection.needs_rollback:
                    raise transaction.TransactionManagementError("The database gave up the shared transaction.")
    except BaseException as error:
        for write in writes:
            write.error = write.error or error
    finally:
        for write in writes:
            write.done = True


def _attempt(write: _Write) -> None:
    try:
        with transaction.atomic():
            write.value = write.function()
    except Exception as error:
        write.error = error
