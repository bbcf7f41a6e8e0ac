"""How far this process's long tasks have got, for those who wait on them.

Whoever starts a task names it. The loops below it count their items without knowing who asked, and outside a task that
costs nothing. A task that ends quickly is never shown.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

TICK_SECONDS = 0.5

T = TypeVar("T")


@dataclass(eq=False)
class Task:
    title: str
    workspace: str = ""
    draft: str = ""
    step: str = ""
    # Of the step's items. The total is None where it is not known beforehand.
    done: int = 0
    total: int | None = None
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)

    @property
    def text(self) -> str:
        amount = f"{self.done:,} of {self.total:,}" if self.total else f"{self.done:,}" if self.done else ""
        return f"{self.title}{f': {self.step}' if self.step else ''}{amount and f', {amount}'} ({self.seconds} s)"


_current: ContextVar[Task | None] = ContextVar("task", default=None)
_shown: list[Task] = []


def shown() -> list[Task]:
    return list(_shown)


@contextmanager
def running(task: Task, tell: Callable[[], object]) -> Iterator[None]:
    """Another thread calls `tell` at each tick, and once more at the end if there was any."""
    ended = threading.Event()

    def tick() -> None:
        if ended.wait(TICK_SECONDS):
            return
        _shown.append(task)
        try:
            tell()
            while not ended.wait(TICK_SECONDS):
                tell()
        finally:
            _shown.remove(task)
        tell()

    ticker, token = threading.Thread(target=tick, name="progress", daemon=True), _current.set(task)
    ticker.start()
    try:
        yield
    finally:
        _current.reset(token)
        ended.set()
        ticker.join()


def begin(step: str) -> None:
    """A step that has nothing to count."""
    if task := _current.get():
        task.step, task.done, task.total = step, 0, None


def counted(step: str, items: Iterable[T], weigh: Callable[[T], int] = lambda item: 1) -> Iterable[T]:
    task = _current.get()
    return _counting(task, step, items, weigh) if task else items


def _counting(task: Task, step: str, items: Iterable[T], weigh: Callable[[T], int]) -> Iterator[T]:
    task.step, task.done, task.total = step, 0, sum(map(weigh, items)) if isinstance(items, Sized) else None
    for item in items:
        yield item
        task.done += weigh(item)
    task.step, task.done, task.total = "", 0, None
