"""The actions that this process has in hand, and the means to ask one to stop. A thread cannot be killed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_stop_signals: dict[str, list[threading.Event]] = {}
_lock = threading.Lock()


@contextmanager
def holding(action_id: str) -> Iterator[threading.Event]:
    """Entered before the claim, so that an action is never `running` without a holder unless its worker is gone."""
    signal = threading.Event()
    with _lock:
        # A wake-up may be delivered twice. Only one holder wins the claim, but both pass through here.
        _stop_signals.setdefault(action_id, []).append(signal)
    try:
        yield signal
    finally:
        with _lock:
            _stop_signals[action_id].remove(signal)
            if not _stop_signals[action_id]:
                del _stop_signals[action_id]


def is_held(action_id: str) -> bool:
    return action_id in _stop_signals


def stop(action_id: str | None = None) -> None:
    """Signal one action, or all."""
    with _lock:
        for held, signals in _stop_signals.items():
            if action_id in (None, held):
                for signal in signals:
                    signal.set()
