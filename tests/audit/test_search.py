import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit import tokenizer
from audit.errors import BadSearch
from audit.events import EventName
from audit.histogram import histogram
from audit.search import events_of_action, search
from audit.writer import record
from tests.audit.history import ACTION, RUN, found, note, note_at, notes

pytestmark = pytest.mark.usefixtures("home")
shared_database = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)

SYNTAX = [*"\"'-:*^()+,{}%\\ \0\ud800", "AND", "NOT", "NEAR", "seat:", "since:", "until:", "9999-12-31", "999999999w"]
typed = st.lists(st.one_of(st.sampled_from(SYNTAX), st.text(max_size=4))).map("".join)


@pytest.fixture
def three(home):
    note("edit src/app.py", seat="builder", run=RUN, action=ACTION, tool="files.edit", verdict="ask")
    note("run git push", seat="builder-2", tool="shell.run", verdict="deny")
    note("edit src/app.py", EventName.APPROVAL_GIVEN, seat="builder", run=RUN, action=ACTION, tool="files.edit")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [3, 2, 1]),
        ("APP.py", [3, 1]),
        ("app.md", []),
        ("push git", [2]),
        ('"push git"', []),
        ('"git push"', [2]),
        ("-push", [3, 1]),
        ('-"git push" -verdict:ask', [3]),
        ("seat:builder", [3, 1]),
        ('Seat:"Builder-2"', [2]),
        ("verdict:ask verdict:deny", [2, 1]),
        ("seat:builder verdict:deny", []),
        ("tool:files.edit event:approval.given", [3]),
        ("tool:files", [3, 1]),
        ("verdict:deny tool:files", []),
        ("verdict:deny verdict:ask tool:files tool:shell.run", [2, 1]),
        ("event:action.*", [2, 1]),
        (f"run:{RUN}", [3, 1]),
        (f"action:{ACTION}", [3, 1]),
        (ACTION, [3, 1]),
        (ACTION[:8], [3, 1]),
        ("approval.given", [3]),
        ("builder-2", [2]),
        ("shell.run", [2]),
        ("git OR edit", []),
        ("summary", []),
        ("verd", []),
        ("src/app", [3, 1]),
        ("src.app", []),
        ("/app.py", [3, 1]),
        ('"git pus"', [2]),
        ("-pus", [3, 2, 1]),
        ('"deny run"', []),
    ],
)
def test_a_search_finds_what_its_terms_say(three, text, expected):
    assert found(text) == expected


def test_punctuation_is_text():
    named, quoted = note("create owner's list (v2).md"), note('run echo "hi" --force')
    note("create owners list v2 md force")
    assert found("owner's list (v2).md") == [named]
    assert found('"') == found("--force") == [quoted]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("月次報告書.md", "報告書"),
        ("月次報告書.md", "報告"),
        ("月次報告書.md", "書"),
        ("2024年のレポート.md", "レポ"),
        ("보고서를.txt", "보고서"),
        ("รายงานประจำเดือน", "ประจำ"),
        ("मासिक रिपोर्ट", "रिपोर्ट"),
        ("Отчёт.txt", "ОТЧЁТ"),
        ("تقرير شهري", "تقرير"),
        (unicodedata.normalize("NFD", "mes idées.txt"), "idées"),
        ("done🎉.md", "🎉"),
    ],
)
def test_text_in_any_script_is_found_as_typed(name, text):
    seq = note(f"create {name}")
    note("create 告報.md")
    assert found(text) == [seq]


@pytest.mark.parametrize("count", [3, 30])
def test_the_start_of_a_word_finds_every_word_that_it_begins(count):
    seqs = [note(f"src/report{number}") for number in range(count)]
    note("src/repair")
    assert found("repor") == found("src/repor") == seqs[::-1]


def test_nested_values_of_a_payload_are_searched():
    seq = note({"request": {"paths": ["deep.txt"], "size": 4711}})
    assert found("deep.txt 4711") == [seq]


def test_text_in_a_payload_cannot_pose_as_a_label():
    note("seat:builder")
    assert found("seat:builder") == []
    assert found('"seat:builder"') == [1]


def test_a_filter_in_quotes_is_looked_for_as_text():
    note()
    seq = note("since:whenever")
    assert found('"since:whenever"') == [seq]


def test_a_verdict_is_also_the_operators():
    note(verdict="ask")
    refused, ended = (note(event=name, verdict="ask") for name in (EventName.APPROVAL_REFUSED, EventName.ACTION_DENIED))
    given, by_rule = note(event=EventName.APPROVAL_GIVEN, verdict="ask"), note(verdict="deny")
    assert found("verdict:deny") == found("Verdict:Denied") == found("verdict: refused") == [by_rule, ended, refused]
    assert found("verdict:approved") == [given]
    assert found("verdict:approve,deny -event:denied") == [by_rule, given, refused]


def test_a_path_is_found_whole_by_its_folder_or_by_its_name():
    outcomes = [{"path": "src/my app.py"}, {"changes": [{"path": "old/src/my app.py"}]}, {"path": "src/myapp.py"}]
    for outcome in outcomes:
        record(EventName.ACTION_SUCCEEDED, actor="console", tool="files.edit", payload={"outcome": outcome})
    assert found('path:"./SRC/my app.py"') == [1]
    assert found("file:“my app.py”") == [2, 1]
    assert found("path:src/") == [3, 1]


@shared_database
@given(typed)
def test_any_typed_text_is_searched_for_or_refused(three, text):
    with suppress(BadSearch):
        assert set(found(text)) <= {1, 2, 3}
        assert sum(bar.count for bar in histogram(text)) == len(found(text))


def test_a_very_long_search_is_valid(three):
    assert found("a-" * 50_000) == found('x" ' * 50_000) == []


@shared_database
@given(st.text(st.characters(exclude_characters='"', exclude_categories=["Cs"]), max_size=12).filter(tokenizer.split))
def test_recorded_text_is_found_in_quotes_and_left_out_with_a_minus(text):
    seq = note(text)
    assert seq in found(f'"{text}"')
    assert seq not in found(f'-"{text}"')


@pytest.mark.parametrize("text", ["", "step"])
def test_pages_do_not_shift_when_events_arrive(text):
    notes(4)
    page = search(text, limit=2)
    notes(1)
    assert [item["seq"] for item in page.items] == [4, 3]
    assert found(text, before=page.next, limit=2) == [2, 1]
    assert search(text, before=page.next, limit=2).next is None


def test_a_live_tail_skips_nothing():
    notes(5)
    assert found("step", after=1, limit=2) == [3, 2]
    assert found("step", after=search("step", after=1, limit=2).next) == [5, 4]


def test_a_cursor_out_of_range_is_harmless():
    notes(1)
    assert found("", before=10**30) == found("", after=-(10**30)) == [1]
    assert found("", after=10**30) == found("", before=-(10**30)) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("since:2024-03-02", [5, 4, 2]),
        ("until:2024-03-02", [4, 3, 2, 1]),
        ("since:2024-03-02T09:00 until:2024-03-02T12:00Z tick", [2]),
        ("since:2024-03-02T13:00+01:00 until:2d", [4]),
        ("since:yesterday", [5]),
        ("-since:2024-03-02", [3, 1]),
        ("since:2h", [5]),
        ("since:10m", []),
    ],
)
def test_time_filters_hold_even_where_the_clock_was_set_back(text, expected):
    for moment in ("2024-03-01T09:00Z", "2024-03-02T09:00Z", "2024-03-01T10:00Z", "2024-03-02T12:00Z"):
        note_at(moment)
    note_at(datetime.now(UTC) - timedelta(hours=1))
    assert found(text) == expected


def test_an_actions_story_is_told_oldest_first(three):
    assert [item["event"] for item in events_of_action(ACTION)] == ["action.requested", "approval.given"]
    assert events_of_action("") == []


def test_searches_that_catch_up_together_each_find_everything_once():
    notes(450)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: found("step", limit=500), range(4)))
    assert results == [list(range(450, 0, -1))] * 4


def test_a_word_longer_than_the_index_allows_is_found():
    word = "a" + "я" * 20_000
    seq = note(word)
    assert found(word) == found("aяя") == [seq]
