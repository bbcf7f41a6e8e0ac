"""Tracks the actions that are being executed, in this process or another, and signals them to stop.

A thread cannot be killed, so stopping is cooperative.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agents.queue import early_claims, leases

_stop_signals: dict[str, list[threading.Event]] = {}
_lock = threading.Lock()


@contextmanager
def holding(action_id: str) -> Iterator[threading.Event]:
    """Entered before the claim, so that an action is never `running` without a holder unless its worker is gone."""
    signal = threading.Event()
    with _lock:
        leases.take(action_id)
        # A wake-up may be delivered twice. Only one holder wins the claim, but both pass through here.
        _stop_signals.setdefault(action_id, []).append(signal)
    try:
        yield signal
    finally:
        with _lock:
            _stop_signals[action_id].remove(signal)
            if not _stop_signals[action_id]:
                del _stop_signals[action_id]
                leases.release(action_id)


def is_held(action_id: str) -> bool:
    # In the order in which an action is handed on, so that it is not missed on its way.
    return early_claims.exists(action_id) or action_id in _stop_signals or leases.is_held(action_id)


def is_busy() -> bool:
    """Whether this process holds anything."""
    return bool(_stop_signals)


def stop(action_id: str) -> None:
    _signal(lambda held: held == action_id)
    leases.ask_to_stop(action_id)


def stop_own() -> None:
    """Signal all that this process holds."""
    _signal(lambda _: True)


def poll_stop_requests() -> None:
    """Signal what another process has asked this one to stop."""
    _signal(leases.is_asked_to_stop)


def _signal(chosen: Callable[[str], bool]) -> None:
    with _lock:
        for held in filter(chosen, _stop_signals):
            for signal in _stop_signals[held]:
                signal.set()
