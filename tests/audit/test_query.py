from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.errors import BadSearch
from audit.items import EARLIEST, LATEST, from_micros, to_micros
from audit.query import parse

BERLIN = ZoneInfo("Europe/Berlin")
# A Monday, the day after the clocks went back from 03:00 to 02:00.
NOW = datetime(2024, 10, 28, 0, 30, tzinfo=BERLIN)
ZONES = ["Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"]
PIECES = [
    *("since:", "until:", "on:", "before:", "-", " ", '"', ":", ".", "/", "T", "+", "z", "pm", "h", "ago", "last "),
    *("verdict:", "event:", "path:", "today", "mon", "march", "0", "1", "24", "59", "0001", "9999", "12-31", "٣", "İ"),
]


def period(text):
    query = parse(text, BERLIN, NOW)
    assert query.timeless == ()
    edges = (edge for edge in (query.since, query.until) if EARLIEST < edge < LATEST)
    return " to ".join(f"{from_micros(edge).astimezone(BERLIN):%y-%m-%d %H:%M%z}"[:-2] for edge in edges)


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("24-10-28 00:00+01", ["Today", "monday", "midnight", "12am", '"this week"', "28 Oct", " today"]),
        ("24-10-27 14:00+01", ["14:00", "2pm", "2 P.M.", "14.00", "14h00", "yesterday at 2pm", "2pm Sun", "13:00Z"]),
        ("24-10-27 22:30+01", ["2h", "2 hours ago", "120min", "1h60m", "1.5h 30m", "-2h", "last 2 hours"]),
        ("24-10-27 01:30+02", ["1d", "a day ago", "01:30"]),
        ("24-10-21 00:00+02", ["last monday", "last-week", "10/21/2024", "21/10/2024", "21.10.2024", "Mon 21st Oct"]),
        ("24-03-01 00:00+01", ["march", "2024-03", "2024/3/1", "20240301", "Mar 1, 2024", "1-mar-2024"]),
        ("23-12-24 00:00+01", ["24 December"]),
        ("24-03-01 14:30+01", ["2024-03-01 14:30", "2024-03-01T19:00+05:30", "20240301T1430", "2024-03-01T13:30:00Z"]),
        ("24-03-31 03:00+02", ["2024-03-31 02:30"]),
    ],
)
def test_times_are_read_as_people_type_them(expected, spellings):
    assert {text: period(f"since:{text}") for text in spellings} == dict.fromkeys(spellings, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on:yesterday", "24-10-27 00:00+02 to 24-10-28 00:00+01"),
        ("since:14:00 until:15:00", "24-10-27 14:00+01 to 24-10-27 15:00+01"),
        ("until:1am since:23:00", "24-10-27 23:00+01 to 24-10-28 01:00+01"),
        ("on:friday since:14:00 until:15:00", "24-10-25 14:00+02 to 24-10-25 15:00+02"),
        ("since:14:00 until:friday 15:00", "24-10-25 14:00+02 to 24-10-25 15:00+02"),
        ("after:friday before:saturday", "24-10-25 00:00+02 to 24-10-26 00:00+02"),
        ("since:02:10 until:02:20", "24-10-27 02:10+02 to 24-10-27 02:20+01"),
        ("since:01:00 until:02:00", "24-10-27 01:00+02 to 24-10-27 02:00+02"),
        ("until:15:00", "24-10-28 15:00+01"),
    ],
)
def test_a_clock_time_takes_its_day_from_the_rest_of_the_search(text, expected):
    assert period(text) == expected


def test_what_is_no_filter_stays_text():
    query = parse("since:today deploy localhost:8000 file:///etc/hosts", BERLIN, NOW)
    assert query.timeless == ("deploy", "localhost:8000", "file:///etc/hosts")
    assert len(query.phrases) == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((f"since:{time}", "names no time") for time in ("whenever", "25:00", "13pm", "3/4/2024", "2024-02-30", "14")),
        ("since:today until:2024-01-01", "Swap"),
        ("on:14:00", "takes a day"),
        ("seat:", "needs a value"),
        ("seat: verdict:deny", "needs a value"),
        ("verdict:failed", "use `event:failed`"),
        ("event:action.denyed", "`event:action.denied`"),
    ],
)
def test_a_filter_that_is_not_understood_is_refused_with_the_reason(text, reason):
    with pytest.raises(BadSearch, match=reason):
        parse(text, BERLIN, NOW)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.sampled_from(ZONES))
def test_any_text_is_understood_or_refused(text, zone):
    with suppress(BadSearch):
        query = parse(f"since:{text}", ZoneInfo(zone), NOW)
        assert EARLIEST <= query.since <= query.until <= LATEST


@settings(max_examples=200)
@given(
    zone=st.sampled_from(ZONES).map(ZoneInfo),
    # Around these days, one of the zones skips or repeats some time.
    day=st.sampled_from(["2024-10-26", "2024-03-30", "2024-09-07", "2024-04-06", "2024-11-02", "2011-12-29"]),
    minutes=st.integers(0, 48 * 60),
    form=st.sampled_from(["%Y-%m-%d %H:%M", "%d %B %Y %I:%M %p", "%H.%M %d.%m.%Y", "%FT%R%z", "%H:%M", "%a %H:%M"]),
)
def test_a_moment_lies_within_its_own_minute_and_day_however_they_are_typed(zone, day, minutes, form):
    moment = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=minutes)
    local, now = moment.astimezone(zone), moment + timedelta(seconds=30)
    assert 0 <= to_micros(moment) - parse(f"since:{local:{form}}", zone, now).since <= 3600e6
    whole_day = parse("on:today", zone, now)
    assert whole_day.since <= to_micros(moment) < whole_day.until
    edges = (whole_day.since - 1, whole_day.since, whole_day.until - 1, whole_day.until)
    assert [from_micros(edge).astimezone(zone).date() == local.date() for edge in edges] == [False, True, True, False]
