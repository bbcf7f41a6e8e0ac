import pytest
from django.db import connection

from audit import upkeep
from audit.errors import AuditError
from audit.events import EventName
from audit.verify import verify
from audit.writer import record
from tests.audit.history import note, notes, outsider
from tests.support.databases import REFUSED
from tests.support.modes import scaled_only, sqlite_only

pytestmark = pytest.mark.usefixtures("home")

BLANK = "UPDATE audit_event SET payload = NULL, salt = NULL"


def assert_refused(statement):
    with outsider() as database, pytest.raises(REFUSED, match="append-only"):
        database.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_event SET seat = 'other' WHERE seq = 2",
        "UPDATE audit_event SET payload = '{}' WHERE seq = 2",
        f"{BLANK} WHERE seq = 2",
        "DELETE FROM audit_event WHERE seq = 1",
        "DELETE FROM audit_event WHERE seq = 3",
        "DELETE FROM audit_event",
    ],
)
def test_the_database_refuses_to_change_or_delete_an_event(statement):
    notes(3)
    assert_refused(statement)
    assert verify().count == 3


def test_the_database_refuses_its_own_ways_round_the_row_triggers():
    notes(3)
    ways = {
        "sqlite": ["INSERT OR REPLACE INTO audit_event SELECT * FROM audit_event WHERE seq = 2"],
        "postgresql": [
            "TRUNCATE audit_event",
            "INSERT INTO audit_event SELECT * FROM audit_event WHERE seq = 2 ON CONFLICT (seq) DO UPDATE SET seat = ''",
        ],
    }
    for statement in ways[connection.vendor]:
        assert_refused(statement)
    assert verify().count == 3


def test_an_erasing_event_opens_only_the_payload_that_it_names():
    notes(3)
    record(EventName.AUDIT_ERASED, actor="operator", payload={"seq": 2})
    assert_refused(f"{BLANK} WHERE seq = 1")
    assert_refused(f"{BLANK}, seat = 'other' WHERE seq = 2")
    assert_refused("DELETE FROM audit_event WHERE seq = 2")


def test_an_archiving_event_opens_only_its_range_and_only_while_it_is_the_newest():
    notes(3)
    record(EventName.AUDIT_ARCHIVED, actor="operator", payload={"last": 1})
    assert_refused("DELETE FROM audit_event WHERE seq = 2")
    note()
    assert_refused("DELETE FROM audit_event WHERE seq = 1")


@sqlite_only
@pytest.mark.parametrize(
    "script",
    [
        "DROP TRIGGER audit_event_update",
        "DROP TRIGGER audit_event_delete; CREATE TRIGGER audit_event_delete DELETE ON audit_event BEGIN SELECT 1; END",
        "CREATE TRIGGER swallow BEFORE INSERT ON AUDIT_EVENT BEGIN SELECT RAISE(IGNORE); END",
    ],
)
def test_start_is_refused_unless_the_triggers_are_exactly_ours(script):
    upkeep.start()
    with outsider() as database:
        database.executescript(script)
    with pytest.raises(AuditError, match="triggers"):
        upkeep.start()


@scaled_only
@pytest.mark.parametrize(
    "script",
    [
        "DROP TRIGGER audit_event_truncate ON audit_event",
        "ALTER TABLE audit_event DISABLE TRIGGER audit_event_update",
        "CREATE OR REPLACE FUNCTION audit_guard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "CREATE TRIGGER swallow BEFORE INSERT ON audit_event EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "CREATE RULE swallow AS ON INSERT TO audit_event DO INSTEAD NOTHING",
        "ALTER TABLE audit_event ENABLE ROW LEVEL SECURITY",
    ],
)
def test_start_on_postgresql_is_refused_unless_the_guards_are_exactly_ours(script):
    upkeep.start()
    with outsider() as database:
        database.execute(script)
    with pytest.raises(AuditError, match="triggers"):
        upkeep.start()
