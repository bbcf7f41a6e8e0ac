"""The size of each draft's diff, for lists that cannot wait for a review.

A size is measured by one thread, only after someone has asked for it, and with a small share of the console's time.
Measuring stores nothing, so a file that keeps changing does not fill the draft's folder.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass

from agents.confine.draft import blobs, revisions
from agents.confine.draft.blobs import Version
from agents.confine.draft.store import Store
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.drafts import live
from agents.drafts.file_diffs import Changes
from agents.drafts.models import Draft
from agents.errors import Problem
from agents.tools.files.commit_diffs import MAX_BYTES_COMPARED, MAX_DIFF_BYTES
from vault.redactor import Redactor

logger = logging.getLogger(__name__)

MIN_SECONDS_BETWEEN = 3
# The pause after a measurement is this many times its processor time.
PAUSE_PER_MEASUREMENT = 20
MAX_KEPT = 500


@dataclass(frozen=True)
class DiffSize:
    files: int
    added: int
    removed: int


@dataclass(frozen=True)
class _Measured:
    size: DiffSize | None
    # What was known of the draft beforehand. While that stays the same, so does the size.
    stamp: Hashable
    at: float


_measured: dict[str, _Measured] = {}
_wanted: dict[str, Draft] = {}
_changed = threading.Condition()
_stopping = threading.Event()


def of(draft: Draft) -> DiffSize | None:
    """The latest that is known, at once. `Topic.SCREENS` is published when there is another."""
    known = _measured.get(draft.id)
    if known is None or known.stamp != _stamp(draft):
        with _changed:
            _wanted[draft.id] = draft
            _changed.notify()
    return known.size if known else None


def measure(store: Store) -> DiffSize:
    """Files that are too large or too many to compare count with no lines, as in a review."""
    contents: dict[str, bytes] = {}
    room = MAX_BYTES_COMPARED

    def read(mode: int, descriptor: int, size: int) -> Version:
        nonlocal room
        if size > min(MAX_DIFF_BYTES, room):
            return Version(mode, "", size)
        room -= size
        data = b"".join(blobs.read_blocks(descriptor, size))
        contents[digest := hashlib.sha256(data).hexdigest()] = data
        return Version(mode, digest, len(data))

    def kept(version: Version | None) -> bytes | None:
        return (
            contents[version.content] if version and version.content in contents else blobs.read(store.blobs, version)
        )

    changes = Changes(store.workspace, revisions.glance(store, read), kept, Redactor())
    files = [file for file in changes.files() if not file.moved_to]
    return DiffSize(len(files), sum(file.added for file in files), sum(file.removed for file in files))


def start() -> None:
    threading.Thread(target=_measure_while_running, name="diff sizes", daemon=True).start()


def stop() -> None:
    _stopping.set()
    with _changed:
        _changed.notify()


def _stamp(draft: Draft) -> Hashable:
    """A live draft's clock moves while it has processes or is changed. Landing and undo add or remove a mark."""
    running, marked = live.find(draft.id), 0
    with suppress(OSError):
        marked = Store(draft.folder).marks.stat().st_mtime_ns
    return running and running.last_active, marked


def _next() -> Draft | None:
    """The wanted draft that has waited longest, once it is due."""
    with _changed:
        while not _stopping.is_set():
            due = {name: _measured[name].at + MIN_SECONDS_BETWEEN if name in _measured else 0 for name in _wanted}
            first = min(due, key=due.__getitem__, default=None)
            if first and due[first] <= time.monotonic():
                return _wanted.pop(first)
            _changed.wait(due[first] - time.monotonic() if first else None)
    return None


def _measure_while_running() -> None:
    while draft := _next():
        began, stamp, known = time.thread_time(), _stamp(draft), _measured.get(draft.id)
        size = before = known.size if known else None
        try:
            # Its review says why a draft cannot be read.
            with suppress(Problem, OSError):
                size = measure(Store(draft.folder))
        except Exception:
            logger.exception("The diff of draft %s could not be measured", draft.id)
        with _changed:
            _measured[draft.id] = _Measured(size, stamp, time.monotonic())
            if len(_measured) > MAX_KEPT:
                del _measured[min(_measured, key=lambda name: _measured[name].at)]
        # A program may change files in silence, so an open page is also made to ask again while the draft is live.
        if size != before or stamp != _stamp(draft) or ((running := live.find(draft.id)) and running.running):
            pubsub.publish(Topic.SCREENS)
        _stopping.wait((time.thread_time() - began) * PAUSE_PER_MEASUREMENT)
