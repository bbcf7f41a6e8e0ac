"""Looks for newly stored values in what was recorded before they were stored.

Working data is masked on the disk, and audit events are marked. Neither then shows a value while the vault is sealed,
when nothing can be masked on reading. The check begins at once, and the sweep finishes a long one.
"""

import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db.models import Model, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.fields import RedactedDocument, json_of, parsed
from agents.models import Action
from audit import exposures, search
from audit.transaction import transactional
from vault import store
from vault.models import Copy, Version
from vault.redactor import Redactor

MAX_SECONDS_AT_ONCE = 1.0
MAX_SECONDS_A_SWEEP = 0.2
BATCH = 100

_checks: dict[Path, tuple[Redactor, Iterator[None]]] = {}
_checking = threading.Lock()


def begin() -> None:
    _advance(MAX_SECONDS_AT_ONCE)


def sweep() -> None:
    # Whoever holds the lock is doing this very work.
    if not _checking.locked():
        _advance(MAX_SECONDS_A_SWEEP)


def findings() -> list[exposures.Exposure]:
    """The exposures, once the check is complete."""
    _advance(float("inf"))
    return exposures.find()


@transactional
def after_unlock() -> None:
    """What hosts did while the vault was sealed could not be masked."""
    if newest := Action.objects.filter(advised=True).order_by("id").values_list("created", flat=True).last():
        Version.objects.filter(checked__lt=newest).update(checked=None)


def _advance(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    if not _checking.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
        return
    try:
        unchecked = list(Version.objects.filter(checked=None).values_list("id", flat=True))
        if not unchecked or store.key() is None:
            return
        # A change to the vault brings a new redactor, and the check starts again with it.
        redactor, steps = _checks.pop(settings.HOME, (None, iter(())))
        if redactor is not store.redactor():
            redactor = store.redactor()
            steps = _steps(redactor, unchecked)
        for _ in steps:
            if time.monotonic() >= deadline:
                _checks[settings.HOME] = redactor, steps
                return
    finally:
        _checking.release()


def _steps(redactor: Redactor, versions: list[int]) -> Iterator[None]:
    began = timezone.now()
    for kind in apps.get_models():
        if columns := [field.name for field in kind._meta.concrete_fields if isinstance(field, RedactedDocument)]:
            yield from _mask_table(kind, [*columns, "touches"] if kind is Action else columns, redactor)
    yield from exposures.mark(redactor)
    _conclude(versions, began)


def _mask_table(kind: type[Model], columns: list[str], redactor: Redactor) -> Iterator[None]:
    rows = _as_stored(kind, columns).order_by("-pk")
    batch = list(rows[:BATCH])
    while batch:
        for key, *texts in batch:
            if name := exposures.name_in(redactor, *map(json_of, filter(None, texts))):
                events = search.events_of_action(key) if kind is Action else []
                copy = Copy(seq=events[-1]["seq"], action=key, name=name, in_payload=False) if events else None
                _mask_row(kind, key, columns, redactor, copy)
        yield
        batch = list(rows.filter(pk__lt=batch[-1][0])[:BATCH])


def _as_stored(kind: type[Model], columns: list[str]) -> QuerySet[Any, tuple[Any, ...]]:
    return kind._default_manager.values_list("pk", *(Cast(column, TextField()) for column in columns))


@transactional
def _mask_row(kind: type[Model], key: object, columns: list[str], redactor: Redactor, copy: Copy | None) -> None:
    """The row is read again under the write lock, since its action may have moved on."""
    for _, *texts in _as_stored(kind, columns).filter(pk=key):
        masked = {name: redactor.data(parsed(text)) for name, text in zip(columns, texts, strict=True) if text}
        kind._default_manager.filter(pk=key).update(**masked)
    if copy:
        Copy.objects.bulk_create([copy], ignore_conflicts=True)


@transactional
def _conclude(versions: list[int], began: datetime) -> None:
    Version.objects.filter(id__in=versions).update(checked=began)
    if Copy.objects.exists():
        pubsub.publish(Topic.VAULT)
