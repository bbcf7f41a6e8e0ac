import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from audit import keys, table, upkeep
from audit.errors import ChainBroken
from audit.removal import erase
from audit.verify import state, verify
from bench.audit_data import fill
from tests.audit.history import found, note, notes, tamper
from tests.support.modes import sqlite_only

pytestmark = pytest.mark.usefixtures("home")


def signed_history(count):
    upkeep.start()
    notes(count)
    upkeep.run()
    return (keys.folder() / keys.CHECKPOINT).read_bytes()


def assert_never_signed_over(checkpoint):
    upkeep.start()
    assert not state().ok
    notes(10)
    upkeep.run()
    upkeep.start()
    assert (keys.folder() / keys.CHECKPOINT).read_bytes() == checkpoint
    with pytest.raises(ChainBroken):
        verify()


def test_the_key_is_made_once_and_is_private():
    upkeep.start()
    public_key = keys.public_key()
    upkeep.start()
    assert state().public_key == public_key
    assert stat.S_IMODE((keys.folder() / keys.KEY).stat().st_mode) == 0o600


def test_a_run_signs_the_newest_event_and_checks_the_chain():
    signed_history(3)
    assert (state().ok, state().signed, state().last) == (True, 3, 3)
    assert state().checked


@pytest.mark.parametrize("kept", [0, 2, 4])
def test_a_cut_tail_is_never_signed_over(kept):
    checkpoint = signed_history(5)
    tamper(f"DELETE FROM audit_event WHERE seq > {kept}")
    upkeep.start()
    assert state().fault_seq == kept + 1
    assert_never_signed_over(checkpoint)


def test_a_cut_tail_that_has_grown_back_is_never_signed_over():
    checkpoint = signed_history(5)
    tamper("DELETE FROM audit_event WHERE seq > 2")
    notes(5)
    assert_never_signed_over(checkpoint)


@sqlite_only
def test_an_older_database_swapped_in_is_never_signed_over(home, tmp_path):
    signed_history(2)
    connection.close()
    older = shutil.copy(home / "seatwarden.sqlite3", tmp_path)
    checkpoint = signed_history(3)
    connection.close()
    shutil.copy(older, home)
    assert_never_signed_over(checkpoint)


def test_an_event_altered_since_the_checkpoint_is_never_signed_over():
    checkpoint = signed_history(2)
    notes(2)
    tamper("UPDATE audit_event SET seat = 'other' WHERE seq = 3")
    assert_never_signed_over(checkpoint)


@pytest.mark.parametrize("names", [[keys.CHECKPOINT], [keys.KEY], [keys.CHECKPOINT, keys.KEY]])
def test_a_deleted_key_or_checkpoint_is_a_fault_and_is_not_made_again(names):
    signed_history(3)
    for name in names:
        (keys.folder() / name).unlink()
    upkeep.start()
    upkeep.run()
    assert "missing" in state().fault
    assert not any((keys.folder() / name).exists() for name in names)


def test_an_edited_checkpoint_is_a_fault():
    edited = signed_history(3).replace(b'"last":3', b'"last":0')
    (keys.folder() / keys.CHECKPOINT).write_bytes(edited)
    assert_never_signed_over(edited)


def test_runs_find_a_change_to_an_old_event_a_few_batches_at_a_time():
    seq = table.BATCH * upkeep.BATCHES_PER_RUN + 1
    fill(seq + 10)
    tamper(f"UPDATE audit_event SET seat = 'other' WHERE seq = {seq}")
    upkeep.start()
    upkeep.run()
    assert state().ok
    upkeep.run()
    assert state().fault_seq == seq


def test_a_broken_chain_can_still_be_searched():
    notes(2)
    tamper("UPDATE audit_event SET payload = 'forged' WHERE seq = 1")
    upkeep.run()
    assert found("forged") == [1]


def test_events_recorded_after_a_cut_are_found():
    signed_history(3)
    tamper("DELETE FROM audit_event WHERE seq > 1")
    upkeep.start()
    seq = note("afterwards")
    assert (found("afterwards"), found("step")) == ([seq], [1])


def test_writing_erasing_and_upkeep_at_once_raise_no_false_alarm():
    def write_and_erase():
        for number in range(10):
            seq = note(f"slip{number}")
            notes(20)
            erase(seq)

    upkeep.start()
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write_and_erase) for _ in range(2)]
        while not all(writer.done() for writer in writers):
            upkeep.run()
    assert [writer.exception() for writer in writers] == [None, None]
    assert state().ok
    assert len(verify().erased) == 20
    assert (found("slip"), len(found("step", limit=500))) == ([], 400)
