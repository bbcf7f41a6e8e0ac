"""The narrow moments that a seeded trial meets only now and then, each set up by hand."""

import pytest
from django.db import OperationalError, connection

from agents.confine import journal
from agents.core import actions, principal, seats
from agents.gate import admission, worker
from agents.maintenance import sweep
from agents.models import Action
from agents.states import Status


@pytest.fixture
def submit(home):
    _, token = seats.create("builder", preset="autonomous")
    return lambda tool, **args: admission.submit(principal.of_token(token, ""), admission.Call(tool, args))


def refuse_once(status):
    """The first change of an action to this status fails as it does on a full disk."""
    room = iter([0, 1])
    connection.connection.create_function("room", 0, lambda: 1 / next(room))
    connection.connection.execute(
        f"CREATE TRIGGER full BEFORE UPDATE ON agents_action WHEN NEW.status = '{status}' BEGIN SELECT room(); END"
    )


def test_a_claim_that_could_not_be_written_is_made_once_it_can(submit, monkeypatch):
    monkeypatch.setattr(worker, "CLAIM_AGAIN_SECONDS", 0)
    action = submit("files.list")
    refuse_once(Status.RUNNING)

    worker.execute(action.id)

    assert actions.get(action.id).status == Status.SUCCEEDED


def test_a_write_whose_outcome_could_not_be_recorded_is_settled_by_the_sweep(submit):
    action = submit("files.create", path="a.txt", text="x")
    refuse_once(Status.SUCCEEDED)

    worker.execute(action.id)
    sweep.at_start()

    assert actions.get(action.id).status == Status.SUCCEEDED


def test_a_recovery_that_is_itself_cut_short_is_taken_up_again(submit):
    action = submit("shell.run", command="touch a b")
    for _ in ("rehearse", "apply"):
        worker.execute(action.id)
    (action.seat.workspace / "b").unlink()
    journal.load(action.folder).enter(journal.Phase.APPLYING)
    Action.objects.update(status=Status.RUNNING)
    refuse_once(Status.FAILED)

    with pytest.raises(OperationalError):
        sweep.at_start()
    sweep.at_start()

    assert actions.get(action.id).status == Status.FAILED
    assert not list(action.seat.workspace.iterdir())


def test_changes_that_stand_after_a_failed_rollback_leave_no_draft(submit):
    action = submit("files.create", path="a.txt", text="x")
    worker.execute(action.id)
    record = journal.load(action.folder)
    record.enter(journal.Phase.APPLYING)
    (action.seat.workspace / record.scratch).touch()
    Action.objects.update(status=Status.RUNNING)

    sweep.at_start()

    assert actions.get(action.id).status == Status.SUCCEEDED
    assert [path.name for path in action.seat.workspace.iterdir()] == ["a.txt"]
