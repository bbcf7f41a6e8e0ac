"""Keeps the threads that pass calls along on one core while the console is busy, and only on Linux.

Python runs one of them at a time anyway, and waking one on another core costs more than the work that it is handed.
A thread takes all cores back before it starts a program, so no program inherits the one core. A new thread does inherit
it, until the load ends and every thread is released.
"""

import asyncio
import functools
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

WINDOW_SECONDS = 0.25
BUSY_CALLS_PER_WINDOW = 25
# In /proc/thread-self/stat, counted from the end of the program's name.
_PROCESSOR_FIELD = 36
# Python raises these audit events on the thread that is about to start a program.
_STARTS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"})


class _Thread(threading.local):
    pin: set[int] | None = None


_thread = _Thread()
# The one core. Each busy spell has a set of its own, so a thread can tell that it was released since it last looked.
_pin: set[int] | None = None
# In the current window. None while no window is open.
_calls: int | None = None


def count_call() -> None:
    """Called on the event loop for each call that it hands to a thread."""
    global _calls
    if _calls is None:
        _open_window()
    _calls = (_calls or 0) + 1
    follow()


def follow() -> None:
    """Pin or release the calling thread, as the load requires. Called before each piece of work."""
    if _thread.pin is not _pin:
        _move(_pin)


def _open_window() -> None:
    global _calls
    _calls = 0
    asyncio.get_running_loop().call_later(WINDOW_SECONDS, _close_window)


def _close_window() -> None:
    global _calls, _pin
    if sys.platform == "linux" and (_calls or 0) >= BUSY_CALLS_PER_WINDOW:
        _watch_starts()
        _open_window()
        _pin = _pin or {_current_core()}
    else:
        was_pinned, _calls, _pin = _pin, None, None
        if was_pinned:
            _release_all()
    follow()


def _current_core() -> int:
    return int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[_PROCESSOR_FIELD])


def _move(pin: set[int] | None) -> None:
    # The core may have been taken from the process meanwhile.
    with suppress(OSError):
        os.sched_setaffinity(0, pin or _all_cores())
        _thread.pin = pin


def _release_all() -> None:
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            os.sched_setaffinity(int(thread.name), _all_cores())


@functools.cache
def _all_cores() -> set[int]:
    """Those that the process was given. It is first asked before any thread is pinned."""
    return os.sched_getaffinity(0)


@functools.cache
def _watch_starts() -> None:
    def before_program(event: str, _: object) -> None:
        if event in _STARTS:
            _move(None)

    _all_cores()
    # Never add `threading.setprofile` beside this: Python 3.11 then kills one of two threads that start together.
    sys.addaudithook(before_program)
