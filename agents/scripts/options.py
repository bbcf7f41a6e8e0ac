"""Switches code mode on or off for a seat."""

from agents import extras
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict
from agents.models import Seat
from agents.scripts.models import CodeMode
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record


def is_on(seat: Seat) -> bool:
    return CodeMode.objects.filter(seat_id=seat.id).exists()


@transactional
def switch(seat: Seat, on: bool) -> None:
    if on and not extras.CODE.installed:
        raise Conflict("no_extra", f"This install lacks what it takes for code mode. {extras.CODE.fix}")
    if on == is_on(seat):
        return
    if on:
        CodeMode.objects.create(seat=seat)
    else:
        CodeMode.objects.filter(seat=seat).delete()
    payload = {"summary": f"switch code mode {'on' if on else 'off'}", "code_mode": on}
    record(EventName.SEAT_CHANGED, actor=Actor.OPERATOR, seat=seat.name, payload=payload)
    pubsub.publish(Topic.SEATS)
    # Its list of tools has changed.
    pubsub.publish(Topic.CONNECTORS)
