"""Masks the personal data in a reply to a seat's agent."""

from typing import TypeVar

from agents.core import personal_data
from agents.models import Seat
from console.web.threads import in_thread

T = TypeVar("T")


async def masked_for(seat: Seat | None, reply: T) -> T:
    """With no seat the reader is the operator. A long text would hold up the event loop, so it goes to a thread."""
    return await in_thread(personal_data.masked, seat, reply) if seat and seat.mask else reply
