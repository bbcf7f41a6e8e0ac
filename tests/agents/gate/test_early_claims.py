"""Actions that are claimed with their intent, in this process, where the test stands in for the lane's thread."""

import pytest

from agents.core import actions, principal, seats
from agents.gate import admission, worker
from agents.maintenance import sweep
from agents.queue import early_claims
from agents.states import Status
from audit import search


@pytest.fixture
def create(home):
    """Submits a write, which the seat is allowed, to a worker with one free thread."""
    _, token = seats.create("builder", preset="autonomous")
    early_claims.allow(lambda lane: 1)
    yield lambda path="a.txt", key=None: admission.submit(
        principal.of_token(token, ""), admission.Call("files.create", {"path": path, "text": "x"}, key)
    )
    early_claims.forbid()
    sweep.requeue_unstarted()


def status(action):
    return actions.get(action.id).status


def written(action):
    return (action.seat.workspace / "a.txt").exists()


def test_it_is_claimed_only_while_a_thread_is_free_and_runs_once(create):
    first, again, second = create(key="k"), create(key="k"), create("b.txt")
    assert (again.id, status(first), status(second)) == (first.id, Status.RUNNING, Status.QUEUED)

    sweep.run()
    for action in (first, first, second):
        worker.execute(action.id)

    for action in (first, second):
        events = [event["event"] for event in search.events_of_action(action.id)]
        assert events == ["action.requested", "action.succeeded"]


def test_what_needs_approval_is_never_claimed(create):
    seats.change("builder", preset="ask")
    action = create()

    worker.execute(action.id)

    assert (status(action), written(action)) == (Status.PENDING, False)


def test_it_is_still_checked_again_by_the_worker(create):
    action = create()
    seats.change("builder", preset="read-only")

    worker.execute(action.id)

    assert (status(action), written(action)) == (Status.DENIED, False)


@pytest.mark.parametrize("console_stops", [False, True])
def test_a_cancel_before_its_thread_listens_is_not_missed(create, console_stops):
    action = create()
    actions.cancel(action.id)

    if console_stops:
        sweep.requeue_unstarted()
    worker.execute(action.id)

    assert (status(action), written(action)) == (Status.CANCELLED, False)


def test_one_that_no_thread_took_up_goes_back_to_the_queue(create):
    action = create()

    sweep.requeue_unstarted()

    assert status(action) == Status.QUEUED
    worker.execute(action.id)
    assert (status(action), written(action)) == (Status.SUCCEEDED, True)
