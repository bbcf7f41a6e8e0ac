"""Threads that all seats share never wait for a runner. Work that would is started afresh on that runner's threads."""

import threading

_thread = threading.local()


class WouldWait(BaseException):
    """Raised before anything is stored. It is not an `Exception`, so that no step takes it for a failure."""

    def __init__(self, runner: str) -> None:
        self.runner = runner


def never_wait() -> None:
    """Mark the calling thread as a shared one."""
    _thread.shared = True


def about_to_wait(runner: str) -> None:
    if getattr(_thread, "shared", False):
        raise WouldWait(runner)
