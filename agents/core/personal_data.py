"""Masks a seat's personal data on the way to a model, and keeps the placeholders out of what the seat writes.

Stored actions and cards keep the real values, since the operator must see what they approve.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import orjson

from agents import extras
from agents.errors import Refused
from agents.models import Seat
from agents.personal.kinds import PLACEHOLDER
from agents.policy.touches import Effect, Kind, Touch
from vault.redactor import Redactor

EXPLANATION = (
    "Personal data is shown to you as placeholders of the form [redacted:KIND-TAG]. Equal placeholders stand for equal "
    "values. The files hold the real values: edit around a placeholder, and never write or send one."
)


def masker(*seats: Seat) -> Redactor | None:
    """For a run's seats, its own first: a child masks all that its ancestors do. None if they mask nothing."""
    if masking := [seat for seat in seats if seat.mask]:
        return _masker(frozenset(kind for seat in masking for kind in seat.mask), masking[-1].mask_key)
    return None


def masked(seat: Seat, value: Any) -> Any:
    """A JSON value as the seat's agent may see it."""
    return found.data(value) if (found := masker(seat)) else value


def require_no_placeholder(seats: Sequence[Seat], args: object, touches: Iterable[Touch]) -> None:
    """A seat keeps its key when masking is turned off, and its agent may still hold placeholders then."""
    if not any(seat.mask_key for seat in seats) or not any(map(_writes, touches)):
        return
    if found := PLACEHOLDER.search(orjson.dumps(args).decode()):
        raise Refused(
            "mask",
            f"[{found[0]}] only stands for personal data, and would take the real value's place. Edit the text around "
            "it, or have a command copy the value from its file.",
        )


def _writes(touch: Touch) -> bool:
    return touch.effect is Effect.SEND or (touch.effect is Effect.CHANGE and touch.kind is Kind.PATH)


@lru_cache(maxsize=256)
def _masker(kinds: frozenset[str], key: str) -> Redactor:
    extras.PERSONAL.require()
    # Its libraries are loaded only once a seat masks something.
    from agents.personal.masker import Masker

    return Masker(kinds, key)
