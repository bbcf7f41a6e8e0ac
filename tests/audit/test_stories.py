from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from audit import removal, stories
from audit.events import EventName
from audit.explain import explain
from audit.query import parse
from audit.search import Matches
from tests.audit.history import note, note_at

pytestmark = pytest.mark.usefixtures("home")


def test_each_action_stands_once_with_all_its_events_however_they_are_spread_over_pages(monkeypatch):
    monkeypatch.setattr(stories, "PAGE_SIZE", 2)
    for event in (EventName.ACTION_REQUESTED, EventName.ACTION_SUCCEEDED):
        for action in "abcde":
            note(event=event, action=action)
    page = stories.page([Matches(parse(""))])
    seen = list(page.stories)
    note(event=EventName.UNDO_SUCCEEDED, action="a")
    while page.next:
        page = stories.page([Matches(parse(""))], before=page.next, top=page.top)
        seen += page.stories

    assert [(each.match["action"], len(each.events)) for each in seen] == [*((name, 2) for name in "edcb"), ("a", 3)]


def test_a_period_that_is_archived_is_said_to_be():
    for day in (1, 2, 3):
        note_at(f"2024-03-0{day}T12:00Z")
    removal.archive(datetime(2024, 3, 2, tzinfo=UTC))
    tokyo = ZoneInfo("Asia/Tokyo")

    [said] = explain(Matches(parse("on:2024-03-01", tokyo))).notes
    assert said.startswith("Events before Sat 2 Mar 2024, 21:00 JST are archived")
    assert explain(Matches(parse("since:2024-03-03", tokyo))).notes == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("read seat:buidler", "No event at any time matches `seat:buidler`."),
        ("status:failed", "since it is no filter"),
        ("read yesterday", "write `since:yesterday`"),
        ("since:tomorrow", "not yet begun"),
        ("read " * 40, "Only the first 32 terms"),
    ],
)
def test_a_search_does_not_miss_in_silence(text, said):
    note(seat="builder")
    [only] = explain(Matches(parse(text))).notes
    assert said in only
