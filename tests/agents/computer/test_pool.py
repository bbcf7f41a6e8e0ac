import pytest

from agents.computer import pool
from agents.core import runs
from agents.errors import Failed
from agents.models import Seat


class Open:
    """Stands where a browser would. The pool knows it only as a `Surface`."""

    alive = True


@pytest.fixture
def open_machine(home):
    seat = Seat.objects.create(name="seat")

    def open_one(name):
        machine = pool.machine_for(runs.start(seat, name))
        machine.shown = Open()
        return machine

    yield open_one
    pool.stop()


def test_at_the_cap_the_longest_idle_computer_makes_room_unless_the_operator_has_it(open_machine):
    taken, idle, *rest = (open_machine(f"run{number}") for number in range(pool.MAX_OPEN))
    taken.controlled = True

    newest = open_machine("one more")

    assert pool.find(idle.run.id) is None
    assert all(pool.find(machine.run.id) for machine in (taken, *rest, newest))


def test_with_every_computer_in_use_no_other_opens(open_machine):
    for number in range(pool.MAX_OPEN):
        open_machine(f"run{number}").controlled = True

    with pytest.raises(Failed, match="in use"):
        open_machine("one more")


def test_an_idle_computer_is_closed(open_machine):
    idle, used = open_machine("idle"), open_machine("used")
    idle.last_used -= pool.IDLE_SECONDS + 1

    pool.sweep()

    assert (pool.find(idle.run.id), pool.find(used.run.id)) == (None, used)
