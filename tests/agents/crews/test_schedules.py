from datetime import UTC, datetime

import pytest

from agents.crews.schedules import times
from agents.errors import Invalid
from tests.support import databases
from tests.support.consoles import until
from tests.support.models import Say, call, in_order

YEARLY = "0 0 1 1 *"
PROPOSE = call("schedules_propose", task="Check the build.", cron=YEARLY, timezone="Europe/Paris")


def in_utc(cron, after, count):
    found = times(cron, "America/New_York", datetime.fromisoformat(after).replace(tzinfo=UTC), count)
    return [f"{time.astimezone(UTC):%d %H:%M}" for time in found]


def test_a_time_that_the_clock_skips_comes_once_when_the_gap_ends():
    assert in_utc("30 2 * * *", "2026-03-07T00:00", 3) == ["07 07:30", "08 07:00", "09 06:30"]


@pytest.mark.parametrize("after", ["2026-11-01T05:30:01", "2026-11-01T06:10"])
def test_a_time_that_the_clock_repeats_does_not_come_again(after):
    assert in_utc("30 1 * * *", after, 1) == ["02 06:30"]


def test_an_hourly_schedule_keeps_its_pace_through_the_repeated_hour():
    assert in_utc("0 * * * *", "2026-11-01T04:30", 3) == ["01 05:00", "01 06:00", "01 07:00"]


@pytest.mark.parametrize(
    ("cron", "zone"), [("* * * * * *", "UTC"), ("61 * * * *", "UTC"), ("0 0 30 2 *", "UTC"), (YEARLY, "../x")]
)
def test_a_schedule_that_makes_no_sense_is_refused(cron, zone):
    with pytest.raises(Invalid):
        times(cron, zone, datetime.now(UTC))


def fall_due(console, schedule):
    """As if the console had been down for years. Gives the schedule once the sweep has dealt with that."""
    with databases.of_console(console) as database:
        database.execute(f"UPDATE crews_schedule SET due = '2020-01-01 00:00:00' WHERE id = '{schedule['id']}'")
    return until(lambda: (now := console.items("/schedules")[0])["due"] == schedule["due"] and now)


def test_downtime_is_made_up_with_one_run_and_runs_never_overlap(crews, seat, console, model):
    model.script = in_order(call("files_create", path="new.txt", text="x"), Say("Done."))
    schedule = console.call(
        "POST", "/schedules", {"seat": seat.name, "task": "x", "cron": YEARLY, "model": crews.model}
    )
    first = fall_due(console, schedule)["last_run"]
    card = crews.card()
    assert fall_due(console, schedule)["skipped"] == "Its last run had not ended."
    assert [run["id"] for run in console.items("/runs", seat=seat.name)] == [first]
    console.approve(card)
    crews.end_of({"id": first})
    assert fall_due(console, schedule)["last_run"] != first


def test_a_proposed_schedule_always_asks(crews, console):
    console.set_policy('[[rule]]\nname = "all"\ndecision = "allow"\ntool = "*"')
    run = crews.start(console.seat(preset="autonomous"), in_order(PROPOSE, Say("Done.")))
    card = crews.card()
    assert (card["grants"], console.items("/schedules")) == ([], [])
    console.approve(card)
    crews.end_of(run)
    (schedule,) = console.items("/schedules")
    assert (schedule["task"], schedule["model"]) == ("Check the build.", crews.model)


def test_a_child_cannot_propose_a_schedule(crews, seat):
    lead, child = (
        in_order(call("agents_delegate", children=[{"task": "child"}]), Say("Done.")),
        in_order(PROPOSE, Say("No.")),
    )
    run = crews.finish(seat, lambda asked: (child if asked.task == "child" else lead)(asked))
    assert "cannot propose" in crews.results(crews.children(run)[0])[0]
