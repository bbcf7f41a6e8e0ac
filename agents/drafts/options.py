"""Reads and changes what the operator has set for a seat's drafts: their limits, and the env values that are let in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from agents.confine.sandbox.toolchains import MAX_VARIABLES, VARIABLE_NAME
from agents.confine.sandbox.watchdog import GIB, Limits
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.drafts.models import DraftOptions
from agents.errors import Invalid
from agents.models import Seat
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

# For all of a draft's processes and files together. A server, a compiler and a test run must fit at once.
DEFAULT_LIMITS = Limits(memory=8 * GIB, processes=2048, threads=16_384, written=32 * GIB, files=4_000_000)
THREADS_PER_PROCESS = 8
BYTES_PER_FILE = 8192


def of(seat: Seat) -> DraftOptions:
    return DraftOptions.objects.filter(seat_id=seat.id).first() or DraftOptions(seat_id=seat.id)


def limits_of(seat: Seat) -> Limits:
    """The limits on threads and on the number of files grow with those on processes and on size."""
    limits = replace(DEFAULT_LIMITS, **of(seat).limits)
    threads = max(limits.threads, limits.processes * THREADS_PER_PROCESS)
    return replace(limits, threads=threads, files=max(limits.files, limits.written // BYTES_PER_FILE))


@transactional
def change(seat: Seat, limits: Mapping[str, int], let_in: Sequence[str] | None) -> None:
    """`limits` has any of memory, processes and written. What is left out stays as it is."""
    if let_in and (len(let_in) > MAX_VARIABLES or not all(map(VARIABLE_NAME.fullmatch, let_in))):
        raise Invalid("bad_variable", f"let_in: name up to {MAX_VARIABLES} env settings, such as DATABASE_URL.")
    options = of(seat)
    options.limits = {**options.limits, **limits}
    options.let_in = options.let_in if let_in is None else sorted(set(let_in))
    options.save()
    payload = {"summary": "change the options of the seat's drafts", "limits": options.limits, "let_in": options.let_in}
    record(EventName.SEAT_CHANGED, actor=Actor.OPERATOR, seat=seat.name, payload=payload)
    pubsub.publish(Topic.SEATS)
