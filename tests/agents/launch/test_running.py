"""Following a launched program to its end, when the database fails."""

from contextlib import ExitStack
from unittest.mock import Mock

from django.db import OperationalError

from agents.core import seats
from agents.launch import launches, running
from tests.agents.fleet.test_tiles import add_agents
from tests.support.consoles import PATIENCE_SECONDS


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
