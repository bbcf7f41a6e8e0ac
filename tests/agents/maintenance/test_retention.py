from datetime import timedelta

import pytest

from agents.core import actions, lifecycle, principal, result_text, runs, seats
from agents.crews.models import Conversation, Message, Role
from agents.errors import Conflict, NotFound, Uncertain
from agents.gate import admission, approvals, undo, worker
from agents.maintenance import retention, sandbox_homes
from agents.models import Action
from agents.states import Status
from audit import search
from console.web.schemas import action_reply
from tests.support.modes import Mode

pytestmark = pytest.mark.modes(*Mode)

MEGABYTE = 10**6


@pytest.fixture
def submit(home, monkeypatch):
    monkeypatch.setattr(retention, "GRACE", timedelta(0))
    seat, token = seats.create("builder", preset="autonomous")
    for name in "abc":
        (seat.workspace / name).write_bytes(bytes(MEGABYTE))
    return lambda tool, key=None, **args: admission.submit(
        principal.of_token(token, ""), admission.Call(tool, args, key)
    )


def done(action):
    worker.execute(action.id)
    return actions.get(action.id)


def make_room(monkeypatch, most):
    monkeypatch.setattr(retention, "MAX_BYTES", most)
    monkeypatch.setattr(retention, "BATCH", 2)
    list(retention.make_room())


def test_old_working_data_is_dropped_and_its_events_stay(submit, monkeypatch):
    old, waiting = done(submit("files.delete", path="a")), submit("files.list")
    assert old.folder.exists()
    monkeypatch.setattr(retention, "LIFETIME", timedelta(0))

    retention.forget_old()

    assert list(Action.objects.values_list("id", flat=True)) == [waiting.id]
    assert not old.folder.exists()
    assert len(search.events_of_action(old.id)) == 2
    with pytest.raises(NotFound, match="expired"):
        actions.get(old.id)


def test_past_the_size_limit_the_oldest_undo_goes_and_says_why(submit, monkeypatch):
    oldest, *newer = [done(submit("files.delete", path=name)) for name in "abc"]

    make_room(monkeypatch, 2.5 * MEGABYTE)

    assert not oldest.folder.exists()
    with pytest.raises(Conflict, match=r"not undone: .* dropped to make room"):
        undo.undo_run(oldest.run_id)
    assert sorted(path.name for path in newer[0].seat.workspace.iterdir()) == []


def test_a_dropped_result_says_so_and_its_call_is_not_made_again(submit, monkeypatch):
    first = done(submit("files.create", key="once", path="d", text="x" * 5000))

    make_room(monkeypatch, 4000)

    again = submit("files.create", key="once", path="d", text="x" * 5000)
    reply = action_reply(again)
    assert (reply["id"], reply["status"], reply["result"], reply["dropped"]) == (first.id, "succeeded", None, True)
    assert "has expired" in result_text.render(again)


def test_a_result_is_kept_until_its_agent_has_had_time_to_read_it(submit, monkeypatch):
    fresh = done(submit("files.list"))
    monkeypatch.setattr(retention, "GRACE", timedelta(minutes=10))

    make_room(monkeypatch, 0)

    assert actions.get(fresh.id).result


def test_an_approved_result_is_kept_until_its_agent_has_it(submit, monkeypatch):
    seats.change("builder", preset="ask")
    card = submit("files.delete", path="a")
    approvals.approve(card.id, approvals.Answer(card.digest))
    done(card)

    make_room(monkeypatch, 0)

    assert actions.get(card.id).result


def test_what_is_unfinished_unknown_or_uncollected_is_never_dropped(submit, monkeypatch):
    uncollected, queued, unknown = done(submit("files.list")), submit("files.list"), submit("files.list")
    lifecycle.move(unknown, Status.RUNNING, event=None)
    lifecycle.end(unknown, Status.UNKNOWN, Uncertain("lost", "Lost."))
    conversation = Conversation.objects.create(run=uncollected.run, task="", model="")
    Message.objects.create(conversation=conversation, role=Role.TOOL, action_id=uncollected.id)
    seats.change("builder", preset="ask")
    rehearsed = done(submit("shell.run", command="echo x > d"))
    monkeypatch.setattr(retention, "LIFETIME", timedelta(0))

    retention.forget_old()
    make_room(monkeypatch, 0)

    kept = set(Action.objects.filter(dropped=False).values_list("id", flat=True))
    assert kept == {uncollected.id, queued.id, unknown.id, rehearsed.id}
    approvals.approve(rehearsed.id, approvals.Answer(rehearsed.digest))
    assert done(rehearsed).status == Status.SUCCEEDED


def test_the_sweep_comes_round_to_the_size_limit(submit, monkeypatch):
    action = done(submit("files.delete", path="a"))
    monkeypatch.setattr(retention, "MAX_BYTES", 0)
    monkeypatch.setattr(retention, "REST_SECONDS", 0)

    retention.sweep()

    assert actions.get(action.id).dropped


@pytest.mark.parametrize(
    ("most", "lifetime", "kept"),
    [(99, timedelta(days=1), True), (3, timedelta(days=1), False), (99, timedelta(0), False)],
)
def test_a_kept_home_is_emptied_when_too_large_or_unused(submit, monkeypatch, most, lifetime, kept):
    done(submit("shell.run", command="echo cached > ~/cache"))
    monkeypatch.setattr(sandbox_homes, "MAX_BYTES", most)

    sandbox_homes.make_room(lifetime)

    assert (done(submit("shell.run", command="cat ~/cache")).result["output"] == "cached\n") == kept
    assert bool(search.search('"empty the home"').items) != kept


def test_tmp_is_kept_until_its_run_ends(submit):
    noted = done(submit("shell.run", command="echo noted > /tmp/note"))
    sandbox_homes.make_room(timedelta(days=1))
    assert done(submit("shell.run", command="cat /tmp/note")).result["output"] == "noted\n"

    runs.end(noted.run)
    sandbox_homes.make_room(timedelta(days=1))

    assert list((noted.seat.folder / "tmp").iterdir()) == []


def test_a_kept_home_stays_while_its_seat_is_acting(submit):
    cached = done(submit("shell.run", command="echo cached > ~/cache"))
    lifecycle.move(submit("shell.run", command="true"), Status.RUNNING, event=None)

    sandbox_homes.make_room(timedelta(0))

    assert (cached.seat.folder / "home" / "cache").exists()
