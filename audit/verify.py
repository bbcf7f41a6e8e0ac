"""Verifies the audit in the database against the latest checkpoint, and signs new checkpoints.

It needs no running console and blocks no writer. A fault stays on record, and stops all signing, until a verification
of the whole chain passes or the operator acknowledges it (`audit.breaks`).
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from audit import keys, table
from audit.checkpoints import Checkpoint
from audit.errors import ChainBroken
from audit.events import EventName
from audit.items import from_micros
from audit.models import Upkeep
from audit.transaction import transactional
from audit.walk import ChainVerifier, Verified


@dataclass(frozen=True)
class State:
    last: int
    signed: int
    checkpointed: datetime | None
    checked: datetime | None  # When the whole chain last passed.
    fault: str
    fault_seq: int | None
    public_key: str
    resumed: int  # The event that acknowledged a break, if there is one.

    @property
    def ok(self) -> bool:
        return not self.fault


def verify() -> Verified:
    with noting_faults():
        verified = next(filter(None, stepwise()))
    transactional(Upkeep.objects.update)(checked=timezone.now(), fault="", fault_seq=None)
    return verified


def stepwise() -> Iterator[Verified | None]:
    """Verify the whole chain, yielding None after each batch and the result at the end."""
    while True:
        oldest = table.oldest()
        checkpoint = keys.latest()
        walk = ChainVerifier(checkpoint)
        try:
            for rows in table.batches(start_after(checkpoint)):
                walk.extend(rows)
                yield None
            verified = conclude(walk, checkpoint)
        except ChainBroken:
            # Retention or an acknowledgement may have moved the start. A real fault shows again on the next walk.
            if table.oldest() == oldest and keys.latest().first == checkpoint.first:
                raise
        else:
            yield verified
            return


def start_after(checkpoint: Checkpoint) -> int:
    """The seq after which verification begins. Only a signed checkpoint can move it, never a row."""
    return checkpoint.first - 1 if checkpoint.first > 1 else table.BEFORE_ALL


def conclude(walk: ChainVerifier, checkpoint: Checkpoint) -> Verified:
    """The last checks on a walk over the whole database."""
    walk.check_start()
    return walk.finish(checkpoint)


def advance_checkpoint() -> None:
    """Sign the newest event, if an unbroken chain leads to it from the one that was signed before."""
    with noting_faults(), keys.lock("checkpoint"):
        checkpoint = keys.latest()
        walk = ChainVerifier(checkpoint)
        for rows in table.batches(checkpoint.last - 1):
            walk.extend(rows)
        if not walk.last and checkpoint.last:
            # The chain ends before the checkpoint. This says where.
            walk.last = table.head()[0]
        walk.finish(checkpoint)
        if walk.last > checkpoint.last:
            keys.store(keys.sign(walk, first=checkpoint.first))


def state() -> State:
    """What the checks so far have found, without reading the chain."""
    signed, checkpointed, public_key, resumed = 0, None, "", 0
    with suppress(ChainBroken), noting_faults():
        public_key = keys.public_key()
        checkpoint = keys.latest()
        signed, checkpointed = checkpoint.last, from_micros(checkpoint.time)
        if any(row.event == EventName.AUDIT_ACKNOWLEDGED for row in table.among([1])) or checkpoint.first > 1:
            resumed = checkpoint.first
    upkeep = Upkeep.objects.get()
    return State(
        table.head()[0], signed, checkpointed, upkeep.checked, upkeep.fault, upkeep.fault_seq, public_key, resumed
    )


def note_altered(seq: int) -> None:
    """For an event that a reader found altered before the continual check got to it."""
    with suppress(ChainBroken), noting_faults():
        if seq > start_after(keys.latest()):
            ChainVerifier().extend(table.following(seq - 1, 1))


@contextmanager
def noting_faults() -> Iterator[None]:
    try:
        yield
    except ChainBroken as broken:
        transactional(Upkeep.objects.update)(fault=broken.message, fault_seq=broken.seq)
        raise
