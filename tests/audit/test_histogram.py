from zoneinfo import ZoneInfo

import pytest

from audit import histogram as module
from audit.histogram import histogram
from bench.audit_data import fill
from tests.audit.history import found, note_at

pytestmark = pytest.mark.usefixtures("home")


def test_an_empty_audit_has_no_bars():
    assert histogram() == []


def test_each_bar_leads_to_the_matches_that_it_counts():
    for hour, summary in [(1, "tick"), (1, "tock"), (9, "tick"), (1, "tick"), (20, "tick")]:
        note_at(f"2024-03-01T{hour:02}:30Z", summary)
    bars = histogram("tick since:2024-03-01T01:10")
    assert [(bar.since.hour, bar.count) for bar in bars if bar.count] == [(1, 2), (9, 1), (20, 1)]
    assert all(bar.exact and len(found(bar.query)) == bar.count for bar in bars)


@pytest.mark.parametrize("zone", [ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Kathmandu")], ids=str)
def test_a_days_bar_runs_from_midnight_to_midnight_in_the_zone_also_when_the_clocks_change(zone):
    for moment in ("2024-10-10T22:30Z", "2024-10-26T22:30Z", "2024-10-27T22:30Z", "2024-11-03T12:00Z"):
        note_at(moment)
    bars = histogram("", zone)
    assert {f"{bar.since.astimezone(zone):%H:%M}" for bar in bars} == {"00:00"}
    assert [bar.count for bar in bars] == [len(found(bar.query)) for bar in bars]
    assert sum(bar.count for bar in bars) == 4


def test_an_hour_that_the_clock_repeats_has_bars_of_its_own():
    for moment in ("2024-10-27T00:30Z", "2024-10-27T01:30Z"):
        note_at(moment)
    bars = histogram("", ZoneInfo("Europe/Berlin"))
    assert [found(bar.query) for bar in bars if bar.count] == [[1], [2]]


def test_a_crowded_bar_is_estimated_and_says_so():
    fill(4000, days=1)
    exact, estimated = histogram(), histogram("tool:files,shell")
    assert len(exact) <= module.MAX_BARS
    assert sum(bar.count for bar in exact) == 4000
    assert all(bar.exact for bar in exact)
    assert [bar.count for bar in estimated] == [bar.count for bar in exact]
    assert all(bar.exact == (bar.count <= module.COUNTED_PER_BAR) for bar in estimated)
