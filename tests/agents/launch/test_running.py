"""Following a launched program to its end, when the database fails or the console is killed."""

from contextlib import ExitStack
from unittest.mock import Mock

from django.db import OperationalError

from agents.core import seats
from agents.launch import launches, running
from tests.agents.fleet.test_tiles import add_agents
from tests.support.consoles import PATIENCE_SECONDS, until
from tests.support.launches import shown, start


def test_an_end_that_could_not_be_written_is_recorded_later_so_the_draft_can_be_resumed(home, monkeypatch):
    add_agents(seats.create("first")[0], 1)
    launch = launches.listed().get()
    with monkeypatch.context() as full_disk:
        full_disk.setattr(launches, "end", Mock(side_effect=OperationalError("disk is full")))
        running.Running(launch, Mock(relay=lambda: 7), ExitStack(), awaits_viewer=False).join(PATIENCE_SECONDS)
    assert launches.get(launch.id).ended is None
    running.sweep()
    found = launches.get(launch.id)
    assert (found.exit_code, bool(found.ended), bool(found.run.ended)) == (7, True, True)


def test_work_whose_program_died_with_the_console_waits_for_review(own_console):
    seat = own_console.seat({"a.txt": "one\n"})
    started = start(own_console, seat.workspace, "echo two >>a.txt; echo written; sleep 600", seat=seat.name)
    shown(own_console, started, "written")

    own_console.kill()
    own_console.launch()

    until(lambda: own_console.call("GET", f"/drafts/{started['draft']}")["submitted"], every=0.1)
