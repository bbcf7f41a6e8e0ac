import os
from datetime import UTC, datetime, timedelta, timezone

import pytest
from django.db.models import TextField
from django.db.models.functions import Cast

from agents.core import fast_queries, runs, seats
from agents.fields import BEGINNING_BYTES, json_of
from agents.models import Action, Run, Seat
from agents.secrets import exposure_check, manage
from tests.support.modes import both_modes

pytestmark = both_modes

AWKWARD = 'é "報" \\ \n ["not", "an array"] %s ?'
SECRET = "a-value-that-is-stored-later"
MOMENTS = [datetime(2031, 3, 4, tzinfo=UTC), datetime(2031, 3, 4, 5, 6, 7, 80, timezone(timedelta(hours=2)))]


def columns(instance):
    return {field.attname: getattr(instance, field.attname) for field in instance._meta.concrete_fields}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_row_is_the_same_here_as_through_the_orm(home, moment):
    seat, _ = seats.create("builder")
    documents = {name: {"text": AWKWARD + "\0"} for name in ("args", "decision", "preview")}
    action = fast_queries.new(Action, tool=AWKWARD, awaited=True, expires=moment, **documents)
    fast_queries.attach(action, seat=seat, run=runs.start(seat, ""))
    fast_queries.insert(action)

    [read] = fast_queries.select((Action,), "agents_action WHERE id = %s", [action.id])
    assert columns(read) == columns(action) == columns(Action.objects.get(expires=moment))
    assert [type(value) for value in columns(read).values()] == [type(value) for value in columns(action).values()]


def test_the_touches_of_an_action_are_read_only_when_they_are_used(home):
    seat, _ = seats.create("builder")
    action = fast_queries.new(Action, args={}, decision={}, preview={}, touches=[{"target": AWKWARD}])
    fast_queries.attach(action, seat=seat, run=runs.start(seat, ""))
    fast_queries.insert(action)

    [read] = fast_queries.select((Action,), "agents_action WHERE id = %s", [action.id])

    assert read.get_deferred_fields() == {"touches"}
    assert read.touches == [{"target": AWKWARD}]


def test_a_large_card_is_stored_packed_and_masked_like_any_other(home, settings, tmp_path):
    settings.KEY_FILE = tmp_path / "master.key"
    settings.KEY_FILE.write_bytes(os.urandom(32))
    seat, _ = seats.create("builder")
    files = [{"path": f"{AWKWARD}{number}", "diff": "+line\n" * 100} for number in range(1000)]
    action = fast_queries.new(
        Action, args={}, decision={}, preview={"files": [*files, {"diff": SECRET}]}, touches=files
    )
    fast_queries.attach(action, seat=seat, run=runs.start(seat, ""))
    fast_queries.insert(action)
    stored = Action.objects.values_list(Cast("preview", TextField()), flat=True)
    assert len(stored.get()) < 50_000

    [read] = fast_queries.select((Action,), "agents_action WHERE id = %s", [action.id])
    assert (read.preview, read.touches) == (action.preview, files)

    manage.store("LATE", SECRET, ["example.com"])
    assert Action.objects.get().preview == {"files": [*files, {"diff": "[redacted:LATE]"}]}
    exposure_check.findings()
    assert SECRET not in json_of(stored.get())


@pytest.mark.parametrize("padding", [0, BEGINNING_BYTES])
def test_a_large_card_is_unpacked_only_for_more_than_a_short_summary(home, settings, tmp_path, padding):
    settings.KEY_FILE = tmp_path / "master.key"
    settings.KEY_FILE.write_bytes(os.urandom(32))
    seat, _ = seats.create("builder")
    start, diff = AWKWARD + " " * padding, "+line\n" * 100_000
    preview = {"summary": f"{start} {SECRET} \\", "files": [{"diff": diff + SECRET}]}
    action = fast_queries.new(Action, args={}, decision={}, preview=preview)
    fast_queries.attach(action, seat=seat, run=runs.start(seat, ""))
    fast_queries.insert(action)
    manage.store("LATE", SECRET, ["example.com"])

    [read] = fast_queries.select((Action,), "agents_action WHERE id = %s", [action.id])

    assert read.summary == f"{start} [redacted:LATE] \\"
    assert ("preview" in vars(read)) == bool(padding)
    assert read.preview == {"summary": read.summary, "files": [{"diff": f"{diff}[redacted:LATE]"}]}
    read.preview = {"summary": "another"}
    assert read.summary == "another"


def test_new_instances_share_no_default():
    first, second = fast_queries.new(Action), fast_queries.new(Action)
    assert first.id != second.id and first.touches is not second.touches


def test_what_an_outer_join_leaves_empty_is_none(home):
    seat, _ = seats.create("builder")
    assert fast_queries.select((Seat, Run), "agents_seat LEFT JOIN agents_run ON seat_id = agents_seat.id", []) == [
        seat,
        None,
    ]


def test_two_reads_of_a_row_share_nothing(home):
    seats.create("builder")
    [first], [second] = (fast_queries.select((Seat,), "agents_seat", []) for _ in range(2))

    first.variables["NAME"] = "changed"

    assert second.variables == {}
