from datetime import UTC, datetime, timedelta

import pytest

from audit import export, index, keys, removal, table, upkeep, verify
from audit.errors import AuditError, ChainBroken
from audit.exportfile import verify_file
from audit.removal import archive, erase, keep_days, set_keep_days
from audit.search import search
from bench.audit_data import fill
from tests.audit.history import found, note, note_at, notes, outsider, stored_bytes, tamper
from tests.support.modes import sqlite_only

pytestmark = pytest.mark.usefixtures("home")

SLIP = "zqxjhunter2slippedin"
CUT = datetime(2024, 3, 4, tzinfo=UTC)


@pytest.fixture
def five_days(home):
    for day in range(1, 6):
        note_at(f"2024-03-0{day}T12:00Z", f"day {day}")


def test_an_erasure_is_recorded_and_the_chain_still_verifies():
    note(SLIP, seat="builder")
    erase(1)
    erasing, erased = search("seat:builder").items
    assert (erasing["event"], erasing["actor"], erasing["payload"]["seq"]) == ("audit.erased", "operator", 1)
    assert erased["payload"] is None
    assert verify.verify().erased == (1,)


@pytest.mark.parametrize(("others", "padding"), [(1, 0), (1500, 0), (1500, 5000)])
def test_an_erased_payload_is_gone_from_search_and_from_every_database_file(home, others, padding):
    fill(others)
    seq = note("x " * padding + SLIP)
    fill(others)
    assert found(SLIP) == [seq]
    erase(seq)
    assert found(SLIP) == []
    assert found("x") == []
    # The index shares the start of a word with its neighbour.
    assert SLIP[2:].encode() not in stored_bytes(home)


def test_search_is_whole_after_the_index_is_rebuilt_between_erasures(five_days, monkeypatch):
    monkeypatch.setattr(index, "COMPACTIONS_PER_REBUILD", 2)
    note_at("2024-03-01T13:00Z", "day 1 again")
    for seq in (2, 3, 4):
        erase(seq)
    assert found("day") == [6, 5, 1]
    assert found("until:2024-03-01") == [6, 1]


@sqlite_only
def test_an_erasure_that_a_reader_holds_up_says_so_and_can_be_finished(home):
    seq = note(SLIP)
    table.fetch("PRAGMA busy_timeout = 0")
    with outsider() as database:
        database.execute("BEGIN")
        database.execute("SELECT * FROM audit_event").fetchall()
        with pytest.raises(AuditError, match="erase the event again"):
            erase(seq)
    erase(seq)
    assert SLIP.encode() not in stored_bytes(home)
    assert len(found("event:audit.erased")) == 1


@pytest.mark.parametrize(("seq", "code"), [(0, "no_such_event"), (10**30, "no_such_event"), (2, "not_erasable")])
def test_only_an_ordinary_event_can_be_erased(seq, code):
    erase(note())
    with pytest.raises(AuditError) as raised:
        erase(seq)
    assert raised.value.code == code


def test_everything_is_kept_by_default(five_days):
    upkeep.run()
    assert keep_days() is None
    assert found("day") == [5, 4, 3, 2, 1]


def test_old_events_move_to_signed_archives_and_all_of_it_verifies(five_days, monkeypatch, tmp_path):
    monkeypatch.setattr(removal, "EVENTS_PER_ARCHIVE", 2)
    erase(2)
    archives = [verify_file(path, keys.public_key()) for path in archive(CUT)]
    assert [(part.first, part.last, part.erased) for part in archives] == [(1, 2, (2,)), (3, 3, ())]
    assert found("day") == [5, 4]
    assert len(found("event:audit.archived")) == 2
    (tmp_path / "rest.jsonl").write_bytes(b"".join(export.jsonl()))
    assert verify.verify().first == verify_file(tmp_path / "rest.jsonl", keys.public_key()).first == 4


def test_the_chain_goes_on_after_every_event_was_archived(five_days):
    archive(datetime.now(UTC))
    notes(1)
    upkeep.run()
    assert (verify.state().ok, verify.state().signed, verify.verify().first) == (True, 7, 6)


def test_deleting_more_than_was_archived_is_named(five_days):
    archive(CUT)
    tamper("DELETE FROM audit_event WHERE seq = 4")
    with pytest.raises(ChainBroken, match="Event 4 is missing"):
        verify.verify()


def test_a_broken_chain_is_not_archived(five_days):
    tamper("UPDATE audit_event SET seat = 'other' WHERE seq = 2")
    with pytest.raises(ChainBroken):
        archive(CUT)
    assert table.oldest() == 1


def test_nothing_is_deleted_if_the_archive_cannot_be_written(five_days):
    (keys.folder() / "archive").touch()
    with pytest.raises(AuditError, match="archive"):
        archive(CUT)
    assert table.oldest() == 1


def test_archiving_under_a_running_verification_is_no_fault():
    fill(table.BATCH * 3)
    steps = verify.stepwise()
    next(steps)
    archive(datetime.now(UTC) - timedelta(days=1))
    assert next(filter(None, steps)).first == table.oldest() > table.BATCH


def test_retention_once_chosen_is_recorded_and_applied_by_upkeep(five_days):
    set_keep_days(30)
    upkeep.run()
    upkeep.run()
    assert [item["event"] for item in search().items] == ["audit.archived", "settings.changed"]


def test_a_retention_of_no_days_is_refused():
    with pytest.raises(AuditError, match="Choose from 1"):
        set_keep_days(0)
