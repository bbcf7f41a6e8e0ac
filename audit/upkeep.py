"""The audit's background work: indexing, signing checkpoints, verifying the chain again and applying retention.

Call these functions outside any transaction: a checkpoint must never cover an event that could still be rolled back.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from audit import index, removal, triggers, verify
from audit.errors import ChainBroken
from audit.models import Upkeep
from audit.transaction import transactional
from audit.walk import Verified

BATCHES_PER_RUN = 4
REST_BETWEEN_PASSES = timedelta(minutes=1)

logger = logging.getLogger(__name__)
_passes: dict[Path, Iterator[Verified | None]] = {}


def start() -> None:
    """A broken chain does not stop the console, which is where the operator looks into it. It stops the signing."""
    triggers.check()
    index.forget_cut_events()
    _passes[settings.HOME] = verify.stepwise()
    if fault := Upkeep.objects.get().fault:
        logger.error("The audit does not verify. %s", fault)
        return
    with _logging_faults():
        verify.advance_checkpoint()


def run() -> None:
    index.catch_up()
    upkeep = Upkeep.objects.get()
    if not upkeep.fault:
        with _logging_faults():
            _verify_some(upkeep)
            verify.advance_checkpoint()
            removal.apply_retention()


def _verify_some(upkeep: Upkeep) -> None:
    """Go a little further through the whole chain, so that a change to an old event is found without being asked."""
    steps = _passes.pop(settings.HOME, None)
    if steps is None:
        if upkeep.checked and abs(timezone.now() - upkeep.checked) < REST_BETWEEN_PASSES:
            return
        steps = verify.stepwise()
    with verify.noting_faults():
        passed = any(islice(steps, BATCHES_PER_RUN))
    if passed:
        transactional(Upkeep.objects.update)(checked=timezone.now())
    else:
        _passes[settings.HOME] = steps


@contextmanager
def _logging_faults() -> Iterator[None]:
    try:
        yield
    except ChainBroken as broken:
        logger.error("The audit does not verify. %s", broken.message)
