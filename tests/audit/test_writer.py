from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import DatabaseError

from audit.events import EventName
from audit.search import search
from audit.transaction import transactional
from audit.verify import verify
from audit.writer import record
from tests.audit.history import ACTION, found, note, outsider, stored_bytes
from tests.support.databases import refuse_events

pytestmark = pytest.mark.usefixtures("home")


def test_an_event_is_committed_when_record_returns():
    seq = note()
    with outsider() as database:
        assert database.execute("SELECT seq FROM audit_event").fetchall() == [(seq,)]


def test_an_event_is_served_with_absent_labels_as_none():
    note("edit a.py", seat="builder", action=ACTION, tool="files.edit")
    [item] = search().items
    assert item.pop("time").endswith("+00:00")
    assert item.pop("altered") is False
    assert item == {
        "seq": 1,
        "event": "action.requested",
        "actor": "seat",
        "seat": "builder",
        "run": None,
        "action": ACTION,
        "tool": "files.edit",
        "verdict": None,
        "payload": {"summary": "edit a.py"},
    }


def test_an_event_is_rolled_back_with_the_callers_transaction():
    @transactional
    def change():
        note("never happened")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        change()
    assert note() == 1
    assert verify().count == 1


def test_an_event_that_cannot_be_written_raises():
    with outsider() as database:
        refuse_events(database)
    with pytest.raises(DatabaseError):
        note()


def test_a_key_shape_is_redacted_before_it_is_stored(home):
    token = "ghp_" + "aB3dE5" * 6
    seq = note(f"run curl -H {token}")
    assert found("redacted") == [seq]
    assert token.encode() not in stored_bytes(home)


def test_values_that_json_cannot_hold_are_still_recorded():
    record(EventName.ACTION_FAILED, actor="console", payload={"a": ["x\ud800\0y", 2**70, True, 1.5], 3: None})
    assert search().items[0]["payload"] == {"a": ["x\\ud800\0y", str(2**70), True, 1.5], "3": None}
    assert verify().count == 1


def test_many_writers_make_one_unbroken_chain():
    with ThreadPoolExecutor(8) as pool:
        seqs = list(pool.map(lambda number: note(str(number)), range(200)))
    assert sorted(seqs) == list(range(1, 201))
    assert verify().count == 200
