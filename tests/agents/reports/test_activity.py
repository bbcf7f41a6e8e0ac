from datetime import timedelta

import pytest
from django.utils import timezone

from agents import ids
from agents.core import seats
from agents.crews.models import Conversation
from agents.models import Action, Run
from agents.reports import activity
from agents.reports.activity import SeatState, Tally


@pytest.fixture
def run(home):
    return Run.objects.create(seat=seats.create("builder")[0], name="")


def stored(run, minutes_ago, verdict="allow", status="succeeded", **columns):
    """A row as the gate would have left it that long ago."""
    then = timezone.now() - timedelta(minutes=minutes_ago)
    shown = {"args": {}, "decision": {}, "preview": {"summary": f"act {minutes_ago} minutes ago"}}
    given = {"verdict": verdict, "status": status, "updated": then, **shown, **columns}
    return Action.objects.create(id=ids.first_at(then), seat=run.seat, run=run, **given)


def measured(run):
    return activity.of([run.seat])[0]


def test_the_chart_covers_an_hour_and_the_prompt_rate_a_day(run):
    stored(run, 25 * 60, "ask")
    stored(run, 90, "ask")
    stored(run, 40, "deny", "denied")
    stored(run, 20)
    stored(run, 19)
    found = measured(run)
    assert (found.hour, found.prompts_per_100, found.state) == (Tally(2, 0, 1), 25, SeatState.IDLE)
    assert next(step for step in found.steps if step.total) == Tally(0, 0, 1)


def test_looking_again_counts_nothing_twice(run):
    stored(run, 10)
    stored(run, 0)
    assert measured(run).hour == measured(run).hour == Tally(2, 0, 0)


def test_a_long_command_that_ends_by_asking_counts_as_asked(run):
    command = stored(run, 10, status="running")
    assert (measured(run).state, measured(run).hour) == (SeatState.WORKING, Tally(1, 0, 0))
    Action.objects.filter(id=command.id).update(status="pending", expires=timezone.now() + timedelta(hours=1))
    assert (measured(run).state, measured(run).hour) == (SeatState.WAITING, Tally(0, 1, 0))


def test_what_a_seat_waits_for_is_shown_before_what_it_did_last(run):
    waiting = stored(run, 5, "ask", "pending", expires=timezone.now() + timedelta(hours=1))
    stored(run, 1)
    assert measured(run).action == waiting


def test_a_seat_works_while_its_model_thinks_unless_that_run_is_paused(run):
    Run.objects.update(built_in=True)
    Conversation.objects.create(run=run, task="think", model="a/b")
    assert measured(run).state == SeatState.WORKING
    Conversation.objects.update(paused=True)
    assert measured(run).state == SeatState.IDLE


def test_the_seat_list_has_the_same_figures(console, seat):
    seat.act("files.list")
    seat.act("files.delete", path="a.txt")
    [listed] = console.items("/seats")
    assert listed["activity"]["hour"] == {"allowed": 1, "asked": 1, "denied": 0}
    assert (listed["activity"]["doing"], listed["activity"]["prompts_per_100"]) == ("delete a.txt", 50)
    assert "1 allowed, 1 asked, 0 denied" in console.cli("seat", "list").stdout
