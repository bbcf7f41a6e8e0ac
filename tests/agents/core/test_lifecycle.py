"""The state machine and the sweep, in this process, where no worker picks up what is queued."""

from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents import ids
from agents.core import actions, lifecycle, principal, runs, seats
from agents.errors import Conflict
from agents.gate import admission, approvals, worker
from agents.maintenance import sweep
from agents.models import Action, Run
from agents.states import NEXT, Status
from audit import search


@pytest.fixture
def submit(home):
    _, token = seats.create("builder")
    return lambda tool, run="", **args: admission.submit(principal.of_token(token, run), admission.Call(tool, args))


STEPS = {
    "approve": lambda card: approvals.approve(card.id, approvals.Answer(card.digest)),
    "deny": lambda card: approvals.deny(card.id, approvals.Answer(card.digest)),
    "cancel": lambda card: actions.cancel(card.id),
    "wake": lambda card: worker.execute(card.id),
    "settle": lambda card: actions.settle(card.id, True, ""),
    "sweep": lambda card: sweep.at_start(),
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(sorted(STEPS)), max_size=8))
def test_in_any_order_of_steps_an_action_runs_at_most_once_and_only_if_approved(submit, steps):
    path = ids.new()
    card = submit("files.create", path=path, text="x")

    for step in steps:
        try:
            STEPS[step](card)
        except Conflict:
            continue

    events = [event["event"] for event in search.events_of_action(card.id)]
    assert events in (
        ["action.requested"],
        ["action.requested", "action.cancelled"],
        ["action.requested", "approval.refused", "action.denied"],
        ["action.requested", "approval.given"],
        ["action.requested", "approval.given", "action.cancelled"],
        ["action.requested", "approval.given", "action.succeeded"],
    )
    succeeded = actions.get(card.id).status == Status.SUCCEEDED
    assert (card.seat.workspace / path).exists() == succeeded == (events[-1] == "action.succeeded")


def test_a_move_outside_the_state_machine_is_an_error(submit):
    card = submit("files.create", path="a.txt", text="x")

    for status in set(Status) - NEXT[Status.PENDING]:
        with pytest.raises(ValueError, match="cannot go"):
            lifecycle.move(card, status, event=None)


def test_an_allowed_action_is_checked_again_by_the_worker(submit):
    seats.change("builder", preset="autonomous")
    action = submit("files.create", path="a.txt", text="x")
    seats.change("builder", preset="ask")

    worker.execute(action.id)

    assert actions.get(action.id).status == Status.DENIED
    assert not (action.seat.workspace / "a.txt").exists()


def test_exact_arguments_are_dropped_when_the_action_ends(submit):
    action = submit("files.list")
    assert actions.get(action.id).exact_args == {}

    worker.execute(action.id)

    assert actions.get(action.id).exact_args is None


def test_an_idle_run_ends_unless_it_has_something_pending_and_its_name_keeps_its_taint(submit):
    idle, waiting = submit("files.list", run="idle"), submit("files.create", run="waiting", path="a", text="")
    worker.execute(idle.id)
    runs.taint(idle.run, "example.com")
    long_ago = timezone.now() - runs.IDLE_LIMIT - timedelta(seconds=1)
    Run.objects.update(started=long_ago)
    Action.objects.update(updated=long_ago)

    runs.end_idle()

    assert list(Run.objects.filter(ended=None)) == [waiting.run]
    again = submit("files.list", run="idle").run
    assert (again.id != idle.run_id, again.taint) == (True, "example.com")
