import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from audit import export, keys, table, upkeep
from audit.breaks import acknowledge
from audit.chain import Row
from audit.errors import AuditError, ChainBroken
from audit.events import EventName
from audit.exportfile import verify_file
from audit.histogram import histogram
from audit.removal import archive, erase
from audit.search import search
from audit.verify import state, verify
from tests.audit.history import found, note, notes, stored_bytes, tamper
from tests.support.modes import sqlite_only

pytestmark = pytest.mark.usefixtures("home")

ALTER = "UPDATE audit_event SET seat = 'other' WHERE seq = 2"


@pytest.fixture(autouse=True)
def signed(home):
    upkeep.start()
    notes(5)
    upkeep.run()


def exported(folder):
    path = folder / "export.jsonl"
    path.write_bytes(b"".join(export.jsonl()))
    return verify_file(path, keys.public_key())


@pytest.mark.parametrize(
    "change",
    [
        ALTER,
        "UPDATE audit_event SET hash = '7' WHERE seq = 5",
        "DELETE FROM audit_event WHERE seq = 3",
        "DELETE FROM audit_event WHERE seq > 2",
        "DELETE FROM audit_event",
    ],
)
def test_after_an_acknowledged_break_signing_resumes_and_verification_still_reports_it(change, tmp_path):
    tamper(change)
    seq = acknowledge("a bad disk")
    last = note("afterwards")
    upkeep.start()
    upkeep.run()
    assert (state().ok, state().signed, state().resumed) == (True, last, seq)
    for verified in (verify(), exported(tmp_path)):
        assert (verified.first, verified.last, verified.resumed) == (seq, last, seq)
    assert found("afterwards") == [last]


def test_the_event_keeps_the_fault_the_old_checkpoint_and_the_hash_of_the_evidence():
    tamper(ALTER)
    acknowledge("a bad disk")
    payload = search("event:audit.acknowledged").items[0]["payload"]
    evidence = (keys.folder() / "evidence" / payload["file"]).read_bytes()
    assert payload["fault"].startswith("Event 2 was altered")
    assert (payload["note"], payload["last_checkpoint"]["last"]) == ("a bad disk", 5)
    assert payload["sha256"] == hashlib.sha256(evidence).hexdigest()
    assert b'"seat":"other"' in evidence


@pytest.mark.parametrize("name", [keys.KEY, keys.CHECKPOINT])
def test_a_lost_key_or_checkpoint_can_be_acknowledged(name):
    before = keys.public_key()
    (keys.folder() / name).unlink()
    assert acknowledge("lost in a move") == verify().resumed == 6
    assert (keys.public_key() == before) == (name == keys.CHECKPOINT)


def test_a_sound_chain_cannot_be_acknowledged():
    with pytest.raises(AuditError, match="nothing to acknowledge"):
        acknowledge("just in case")
    assert table.head()[0] == 5


def test_an_acknowledgement_written_into_the_database_alone_excuses_nothing(tmp_path):
    tamper(ALTER)
    note("forged", event=EventName.AUDIT_ACKNOWLEDGED)
    with pytest.raises(ChainBroken, match="Event 2 "):
        verify()
    with pytest.raises(ChainBroken):
        exported(tmp_path)


@pytest.mark.parametrize("change", ["UPDATE audit_event SET seat = 'x'", "DELETE FROM audit_event"])
@pytest.mark.parametrize("seq", [6, 7])
def test_a_later_break_is_not_covered_by_an_earlier_acknowledgement(change, seq):
    tamper(ALTER)
    acknowledge("a bad disk")
    notes(2)
    upkeep.run()
    tamper(f"{change} WHERE seq = {seq}")
    with pytest.raises(ChainBroken, match=f"Event {seq} "):
        verify()


def test_an_acknowledgement_cannot_be_erased_and_outlasts_retention():
    tamper(ALTER)
    seq = acknowledge("a bad disk")
    with pytest.raises(AuditError, match="Verification needs"):
        erase(seq)
    [path] = archive(timezone.now() + timedelta(days=1))
    assert verify().resumed == state().resumed == verify_file(path, keys.public_key()).resumed == seq


@sqlite_only
@pytest.mark.parametrize("value", ["x'ff00'", "'text'", "1.5", "9223372036854775807", "'[1]'"])
def test_a_column_of_another_type_trips_neither_search_nor_export(value):
    for column in Row._fields[1:]:
        seq = note("odd")
        tamper(f"UPDATE audit_event SET {column} = {value} WHERE seq = {seq}")
        assert found("")[0] == seq
        assert histogram("")
    for chunks, headings in ((export.jsonl(), 0), (export.jsonl("-nothing"), 0), (export.csv(), 1)):
        assert b"".join(chunks).count(b"\n") == seq + headings


def test_erasing_an_altered_event_also_clears_the_words_that_it_had_before(home):
    seq = note("slipped9471")
    upkeep.run()
    tamper(f"UPDATE audit_event SET payload = '{{}}' WHERE seq = {seq}")
    erase(seq)
    assert (found("slipped9471"), len(found("step"))) == ([], 5)
    assert b"slipped9471" not in stored_bytes(home)
