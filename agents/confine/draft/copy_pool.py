"""Spreads the copying and linking of many files over a few processes, while the caller goes on finding more.

Threads would not do: each system call hands over Python's lock, and waits for it again. A few files are done in the
caller's own process. No process outlasts the pool.
"""

import errno
import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, Generic, TypeVar

from agents import progress
from agents.confine.draft import copier
from agents.confine.draft.copier import Folder

MAX_PROCESSES = 4
BATCH_FILES = 500

T = TypeVar("T")
# A function of `copier`, which gives one result for each folder.
Job = Callable[..., list[T]]


class CopyPool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_PROCESSES), thread_name_prefix="copy")
        self._own = threading.local()
        self._processes = ExitStack()

    def __enter__(self) -> "CopyPool":
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing is written after this."""
        with self._processes:
            self._threads.shutdown(cancel_futures=True)

    def submit(self, job: Job[T], folders: list[Folder], *arguments: object) -> Iterator[tuple[Folder, T]]:
        """Start the job. Its folders and results stay packed until they are read, which takes far less memory."""
        request = marshal.dumps((job.__name__, folders, *arguments))  # type: ignore[arg-type]
        return _unpacked(request, self._threads.submit(self._run, request))

    def _run(self, request: bytes) -> bytes:
        """Each thread has a process of its own."""
        if not hasattr(self._own, "process"):
            command, pipe = [sys.executable, "-IS", copier.__file__], subprocess.PIPE
            started = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            self._own.process = self._processes.enter_context(started)
        with suppress(BrokenPipeError):
            copier.send(self._own.process.stdin.fileno(), request)
        if not (reply := copier.receive(self._own.process.stdout.fileno())):
            raise OSError(errno.EIO, "a process that was copying files ended early")
        return reply


def _unpacked(request: bytes, reply: "Future[bytes]") -> Iterator[tuple[Folder, Any]]:
    number, results = marshal.loads(reply.result())
    if number:
        raise OSError(number, os.strerror(number))
    yield from zip(marshal.loads(request)[1], results, strict=True)


class Batches(Generic[T]):
    """Gathers folders for one kind of job, and starts on each batch once it is full."""

    def __init__(self, pool: CopyPool, job: Job[T], *arguments: object) -> None:
        self._pool, self._job, self._arguments = pool, job, arguments
        self._started: list[Iterator[tuple[Folder, T]]] = []
        self._waiting: list[Folder] = []
        self._count = 0

    def add(self, root: str, prefix: str, target: str, files: dict[str, str | None]) -> None:
        rest = iter(files.items())
        while some := dict(islice(rest, BATCH_FILES - self._count % BATCH_FILES)):
            self._waiting.append((root, prefix, target, some))
            self._count += len(some)
            if not self._count % BATCH_FILES:
                self._started.append(self._pool.submit(self._job, self._waiting, *self._arguments))
                self._waiting = []

    def results(self, step: str) -> Iterable[tuple[Folder, T]]:
        """Call it once, when all have been added. Whoever waits is told the name of the step."""
        return progress.counted(step, self._results(), lambda done: len(done[0][-1]))

    def _results(self) -> Iterator[tuple[Folder, T]]:
        if self._waiting:
            yield from zip(self._waiting, self._job(self._waiting, *self._arguments), strict=True)
        while self._started:
            yield from self._started.pop(0)
