"""Which commits reach the disk at once, and what is left of an action if a power cut takes back one that did not."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agents.core import actions, lifecycle, principal, seats
from agents.gate import admission, worker
from agents.maintenance import sweep
from agents.models import Action
from agents.states import Status
from agents.tools.base import Outcome
from audit import transaction, upkeep, verify
from audit.transaction import commit_unsynced, transactional
from console.local.data_folder import DATABASE
from tests.audit.history import note
from tests.support.consoles import until
from vault import disk

FULL = 2
PAGE = Outcome({"text": "a page"}, {}, "example.com")


def is_synced():
    with connection.cursor() as cursor:
        return cursor.execute("PRAGMA synchronous").fetchone() == (FULL,)


@pytest.fixture
def running(home):
    """Makes a claimed action. Its tool is one that recovery can say nothing about, unless another is named."""
    _, token = seats.create("builder")

    def make(tool="web.fetch"):
        action = admission.submit(principal.of_token(token, ""), admission.Call("files.list", {}))
        lifecycle.move(action, Status.RUNNING, event=None, tool=tool)
        return action

    return make


@pytest.fixture
def syncs(monkeypatch):
    """Records an outcome, and says whether its commit was a synced one."""
    seen, move = [], lifecycle.move
    monkeypatch.setattr(lifecycle, "move", lambda *args, **kwargs: (seen.append(is_synced()), move(*args, **kwargs))[1])

    def record(action, outcome=PAGE):
        worker.record_outcome(action, outcome)
        assert is_synced()
        return seen[-1]

    return record


def test_only_a_plain_success_waits_for_the_next_sync(running, syncs):
    assert syncs(running()), "it taints the run"
    assert not syncs(running())

    assert syncs(running(), Outcome({}, {}, error="It failed."))
    assert syncs(running(), Outcome({}, {}, undoable=True))
    assert syncs(running("files.list")), "recovery would call it failed"
    with_files, approved = running(), running()
    with_files.folder.mkdir(parents=True)
    approved.approval = {"decision": "approve"}
    assert syncs(with_files) and syncs(approved)


def test_a_commit_is_synced_if_any_writer_in_it_asks_for_that(home):
    assert not commit_unsynced(is_synced)
    assert transactional(lambda: commit_unsynced(is_synced))()
    with ThreadPoolExecutor() as pool, transaction._turn:
        together = [pool.submit(commit_unsynced, is_synced), pool.submit(transactional(is_synced))]
        until(lambda: len(transaction._waiting) == len(together))
    assert [each.result() for each in together] == [True, True]
    with pytest.raises(ZeroDivisionError):
        commit_unsynced(lambda: 1 / 0)
    assert is_synced()


def test_an_outcome_that_a_power_cut_takes_back_is_unknown_and_the_run_stays_tainted(home, running):
    worker.record_outcome(running(), PAGE)
    action = running()
    upkeep.start()
    files = [home / DATABASE, home / f"{DATABASE}-wal"]
    # Nothing after this point is synced, so this is all that the disk is sure to hold.
    on_disk = [path.read_bytes() for path in files]
    worker.record_outcome(action, PAGE)
    assert actions.get(action.id).status == Status.SUCCEEDED

    connection.close()
    for path, content in zip(files, on_disk, strict=True):
        path.write_bytes(content)
    sweep.at_start()

    found = Action.objects.get(id=action.id)
    assert (found.status, found.run.taint) == (Status.UNKNOWN, "example.com")
    assert verify.verify()


def test_no_event_is_signed_before_it_is_on_disk(home, monkeypatch):
    upkeep.start()
    synced, sync = [], disk.sync
    monkeypatch.setattr(disk, "sync", lambda descriptor: (synced.append(os.fstat(descriptor).st_ino), sync(descriptor)))
    commit_unsynced(note)

    verify.advance_checkpoint()

    log, checkpoint = home / f"{DATABASE}-wal", home / "audit" / "checkpoint.json"
    assert synced[:2] == [log.stat().st_ino, checkpoint.stat().st_ino]
