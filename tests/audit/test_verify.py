import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit import table, upkeep
from audit.chain import Row, event_hash
from audit.errors import ChainBroken
from audit.removal import erase
from audit.verify import state, verify
from tests.audit.history import ACTION, RUN, blob, note, notes, tamper, unguarded
from tests.support.modes import sqlite_only

pytestmark = pytest.mark.usefixtures("home")


def first_bad():
    with pytest.raises(ChainBroken) as raised:
        verify()
    assert f"Event {raised.value.seq} " in raised.value.message
    return raised.value.seq


def test_an_empty_audit_verifies():
    assert verify().count == 0


def test_verify_reports_how_far_the_chain_is_signed():
    notes(3)
    upkeep.run()
    notes(2)
    verified = verify()
    assert (verified.first, verified.last, verified.signed) == (1, 5, 3)


@sqlite_only
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(
    seq=st.integers(1, 4),
    column=st.sampled_from(Row._fields[1:]),
    value=st.one_of(st.text(), st.binary(max_size=32), st.integers(2, 2**62), st.floats(allow_nan=False)),
)
def test_any_change_to_any_column_is_named(seq, column, value):
    while table.head()[0] < 4:
        note(seat="builder", run=RUN, action=ACTION, tool="files.read", verdict="allow")
    [row] = table.among([seq])
    change = f"UPDATE audit_event SET {column} = ? WHERE seq = {seq}"
    with unguarded() as database:
        database.execute(change, [value])
        try:
            assert table.among([seq]) == [row] or first_bad() == seq
        finally:
            database.execute(change, [getattr(row, column)])


@pytest.mark.parametrize("seq", [1, 3, 5])
def test_a_removed_event_is_named(seq):
    notes(5)
    upkeep.run()
    tamper(f"DELETE FROM audit_event WHERE seq = {seq}")
    assert first_bad() == seq


def test_an_emptied_table_is_noticed():
    notes(3)
    upkeep.run()
    tamper("DELETE FROM audit_event")
    assert first_bad() == 1


def test_the_earlier_of_two_reordered_events_is_named():
    notes(5)
    tamper(*(f"UPDATE audit_event SET seq = {to} WHERE seq = {seq}" for seq, to in [(2, 9), (4, 2), (9, 4)]))
    assert first_bad() == 2


def test_an_event_slipped_in_before_the_first_is_named():
    notes(2)
    rest = ", ".join(Row._fields[1:])
    tamper(f"INSERT INTO audit_event (seq, {rest}) SELECT 0, {rest} FROM audit_event LIMIT 1")
    assert first_bad() == 0


@pytest.mark.parametrize("seq", [2, 3])
def test_an_altered_event_with_a_fresh_hash_is_named(seq):
    notes(3)
    upkeep.run()
    forged = event_hash(table.among([seq])[0]._replace(verdict="allow"))
    tamper(f"UPDATE audit_event SET verdict = 'allow', hash = {blob(forged)} WHERE seq = {seq}")
    assert first_bad() == seq


def test_a_payload_blanked_without_an_erasing_event_is_named():
    notes(3)
    erase(1)
    tamper("UPDATE audit_event SET payload = NULL, salt = NULL WHERE seq = 2")
    assert first_bad() == 2


def test_bytes_moved_from_the_payload_to_the_salt_are_noticed():
    [row] = table.among([note()])
    tamper(f"UPDATE audit_event SET salt = {blob(row.salt + b'{')}, payload = substr(payload, 2)")
    assert first_bad() == 1


@sqlite_only
def test_a_payload_that_is_no_longer_text_is_named():
    notes(3)
    tamper("UPDATE audit_event SET payload = CAST(x'ff' AS TEXT) WHERE seq = 2")
    assert first_bad() == 2


def test_a_fault_is_shown_until_the_whole_chain_passes_again():
    notes(3)
    tamper("UPDATE audit_event SET seat = 'other' WHERE seq = 2")
    first_bad()
    assert (state().ok, state().fault_seq) == (False, 2)
    tamper("UPDATE audit_event SET seat = '' WHERE seq = 2")
    verify()
    assert state().ok
