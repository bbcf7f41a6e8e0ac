import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.utils import timezone

from agents.queue.lanes import THREADS_PER_LANE
from audit import keys, removal
from console.local.data_folder import DATABASE
from console.storage.backups import backup, records
from tests.audit import history
from tests.console.storage.backups.conftest import VALUE
from tests.support import keyrings
from tests.support.consoles import Console, Seat, until
from tests.support.crews import Crews
from tests.support.models import ModelServer, call, in_order
from tests.support.modes import Mode
from tests.support.sites import Reply, site
from tests.support.terminals import terminal


def second(first, folder, **environment):
    return Console(folder, key_file=False, SEATWARDEN_KEY_FILE=str(first.folder / "master.key"), **environment)


@pytest.mark.modes(*Mode)
def test_a_restored_console_goes_on_where_the_backup_was_made(original, blank, run_mode, request):
    if run_mode == Mode.SCALED:
        postgres = request.getfixturevalue("postgres")
        blank.environment["SEATWARDEN_DATABASE_URL"] = postgres.url(postgres.create())

    blank.cli("restore", original.file)

    with blank as console:
        seat = Seat(console, "builder", original.token, original.console.folder / "work/builder")
        assert seat.wait(original.created) == original.created | {"undo": "dropped"}
        assert "did not come back" in console.api.post(f"/actions/{original.created['id']}/undo").text
        assert seat.wait(original.pending)["status"] == "cancelled"
        assert [event["event"] for event in console.events(original.created)][-1] == "action.succeeded"
        (seat.workspace / "leak.txt").write_text(VALUE)
        assert seat.act("files.read", path="leak.txt")["result"]["text"] == "[redacted:DEPLOY]"
        console.seat(name="newcomer")
        [event] = console.items("/audit", q="event:console.restored")
        last = console.items("/audit")[0]["seq"]
    assert (event["payload"]["seq"], event["payload"]["head"]) == (original.head["seq"], original.head["hash"])
    assert f"events 1 to {last}, signed up to {last}" in console.cli("audit", "verify").stdout
    scratch = console.home / "seats/scratch/workspace"
    assert (scratch / "deep\udcff/run").read_bytes() == bytes(range(256)) * 5000
    assert os.access(scratch / "deep\udcff/run", os.X_OK) and (scratch / "key").is_symlink()
    assert console.token != original.console.token


@pytest.mark.modes(*Mode)
def test_nothing_that_was_under_way_runs_again(own_console, tmp_path):
    """It is restored into SQLite, from either database, and was backed up while a seat worked without a pause."""
    own_console.set_policy('[[rule]]\nname = "requests"\ndecision = "allow"\ntool = "web.request"\n')
    backed_up = threading.Event()
    with site({"*": lambda _: backed_up.wait() and Reply()}) as server, ThreadPoolExecutor() as pool:
        seat = own_console.seat(private_hosts=[server.host])
        sent = [
            seat.post("web.request", {"method": "GET", "url": server.url}).json() for _ in range(THREADS_PER_LANE + 1)
        ]
        until(lambda: len(server.requests) == THREADS_PER_LANE)
        busy = pool.submit(lambda: [seat.act("files.list") for _ in iter(backed_up.is_set, True)])
        try:
            own_console.cli("backup", tmp_path / "file")
        finally:
            backed_up.set()
        assert busy.result() and [seat.wait(action) for action in sent]

        restored = second(own_console, tmp_path)
        restored.cli("restore", "file")
        with restored:
            assert {restored.call("GET", f"/actions/{action['id']}")["status"] for action in sent} == {"unknown"}
            assert restored.items("/actions", status="queued") == restored.items("/actions", status="running") == []
    assert len(server.requests) == len(sent)


def test_neither_a_built_in_run_nor_a_missed_schedule_goes_on_by_itself(own_console, tmp_path):
    with ModelServer() as model:
        crews, seat = Crews(own_console, model), own_console.seat()
        model.script = in_order(call("files_create", path="new.txt", text="x"))
        plan = {"seat": seat.name, "task": "x", "model": crews.model}
        run = own_console.call("POST", "/runs", plan)
        own_console.call("POST", "/schedules", plan | {"cron": "0 0 1 1 *"})
        crews.card()
        own_console.kill()
        with closing(sqlite3.connect(own_console.home / DATABASE)) as database, database:
            database.execute("UPDATE crews_schedule SET due = '2020-01-01 00:00:00'")
        own_console.cli("backup", tmp_path / "file")

        restored = second(own_console, tmp_path)
        restored.cli("restore", "file")
        with restored:
            assert restored.call("GET", f"/runs/{run['id']}")["status"] == "cancelled"
            [schedule] = restored.items("/schedules")
            assert "restored" in schedule["skipped"] and not schedule["due"].startswith("2020")


@pytest.mark.modes(*Mode)
def test_a_chain_that_was_archived_and_erased_in_part_verifies_after_a_restore(home, tmp_path):
    history.notes(3)
    [archive] = removal.archive(timezone.now())
    removal.erase(history.note())
    backup.make(tmp_path / "file")
    restored = Console(tmp_path)

    restored.cli("restore", "file")

    assert "events 4 to 7, signed up to 7. Payloads erased on record: 1" in restored.cli("audit", "verify").stdout
    restored.cli("audit", "verify", restored.home / archive.relative_to(home), "--public-key", keys.public_key())


def test_without_its_key_a_restored_vault_is_sealed_and_says_so(original, tmp_path):
    assert "need the master key" in Console(tmp_path).cli("restore", original.file).stdout


def test_a_keyring_serves_the_restored_folder_and_rotation_warns_before_it_deletes(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    with keyrings.session_bus(tmp_path) as bus, keyrings.daemon(bus, tmp_path):
        desktop = {"DBUS_SESSION_BUS_ADDRESS": bus, "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring"}
        with Console(tmp_path / "first", key_file=False, **desktop) as first:
            first.call("PUT", "/secrets/DEPLOY", {"value": VALUE})
            assert "OS keyring" in first.cli("backup", tmp_path / "file").stdout
            with terminal(first, "secret", "rotate-master") as screen:
                screen.expect("earlier backups can never be read")
                screen.expect("Go on?")
                screen.type("n\n")
                screen.expect("Interrupted")
            restored = Console(tmp_path / "second", key_file=False, **desktop)
            restored.cli("restore", tmp_path / "file")
            with restored:
                assert not restored.call("GET", "/vault")["sealed"]
            assert first.cli("token").stdout.strip() == first.token


def test_a_backup_of_an_earlier_release_is_migrated(original, blank):
    header = records.header(original.file)
    header.migrations[:] = [(app, name) for app, name in header.migrations if app != "crews"]
    with (blank.folder / "old").open("wb") as file:
        records.write(file, header, records.body(original.file))

    blank.cli("restore", "old")

    with blank:
        assert blank.items("/schedules") == [] and len(blank.items("/seats")) == 2
