import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import DatabaseError, connection

from audit import transaction
from audit.models import Upkeep
from audit.transaction import after_commit, transactional
from audit.verify import verify
from tests.audit.history import note, outsider

pytestmark = pytest.mark.usefixtures("home")


def committed():
    with outsider() as database:
        payloads = database.execute("SELECT payload FROM audit_event ORDER BY seq")
        return [json.loads(payload)["summary"] for (payload,) in payloads]


def together(*functions):
    """Queue the functions, in order, behind a commit in progress, so that they share the next one."""
    with ThreadPoolExecutor(len(functions)) as pool, transaction._turn:
        futures = []
        for function in functions:
            futures.append(pool.submit(transactional(function)))
            while len(transaction._waiting) < len(futures):
                threading.Event().wait(0.001)
    return futures


def failing(summary):
    note(summary)
    raise KeyError(summary)


def test_nested_calls_commit_together_at_the_end():
    @transactional
    def outer():
        note("a")
        note("b")
        return committed()

    assert outer() == []
    assert committed() == ["a", "b"]


def test_a_function_that_raises_writes_nothing():
    with pytest.raises(KeyError):
        transactional(failing)("a")
    assert committed() == []


def test_waiting_writers_share_one_commit_and_each_gets_its_own_result():
    first, second = together(lambda: note("a"), lambda: (note("b"), committed()))
    assert (first.result(), second.result()) == (1, (2, []))
    assert committed() == ["a", "b"]


def test_a_failure_in_a_shared_commit_spares_the_others():
    first, second, third = together(lambda: note("a"), lambda: failing("b"), lambda: note("c"))
    assert (first.result(), type(second.exception()), third.result()) == (1, KeyError, 2)
    assert committed() == ["a", "c"]
    assert verify().count == 2


def test_when_the_database_drops_a_shared_transaction_no_writer_is_told_it_succeeded():
    def dropping():
        statements = {
            "sqlite": "INSERT OR ROLLBACK INTO audit_upkeep SELECT * FROM audit_upkeep",
            "postgresql": "SELECT pg_terminate_backend(pg_backend_pid())",
        }
        with connection.cursor() as cursor:
            cursor.execute(statements[connection.vendor])

    futures = together(lambda: note("a"), dropping, lambda: note("c"))
    assert all(future.exception() for future in futures)
    assert committed() == []


@pytest.mark.parametrize("others", [0, 1])
def test_a_writer_that_ignores_a_failed_statement_is_not_told_it_succeeded(others):
    def careless():
        note("a")
        with suppress(DatabaseError):
            Upkeep.objects.get().save(force_insert=True)

    first, *_ = together(careless, *[lambda: note("b")] * others)
    assert isinstance(first.exception(), DatabaseError)
    assert committed() == ["b"] * others


def test_a_callback_runs_only_after_its_own_writes_are_committed():
    seen = []

    def write(summary, function):
        after_commit(lambda: seen.append((summary, committed())))
        function(summary)

    together(lambda: write("a", note), lambda: write("b", failing))
    assert seen == [("a", ["a"])]


def test_a_failing_callback_does_not_look_like_a_failed_commit():
    @transactional
    def write():
        after_commit(lambda: 1 / 0)
        return note("a")

    assert write() == 1
    assert committed() == ["a"]
