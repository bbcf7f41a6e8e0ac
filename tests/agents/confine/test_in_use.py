"""Files that another program writes to, through the console as an agent and its operator use it."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from tests.support.shells import as_every_user, tree

MAP = """import ctypes, os, sys
file = os.open(sys.argv[1], os.O_RDWR)
ctypes.CDLL(None).mmap(None, 4, 3, 1, file, 0)
os.close(file)
print(flush=True)
sys.stdin.read()"""
HELD = f"(process {os.getpid()})"


def sql(statement, name="app.db"):
    connection = f"d = sqlite3.connect('{name}', uri=True, isolation_level=None)"
    return f"""python3 -c "import sqlite3; {connection}; print(d.execute('{statement}').fetchall()); d.close()" """


@contextmanager
def database(workspace, journal="wal"):
    with closing(sqlite3.connect(workspace / "app.db", isolation_level=None, check_same_thread=False)) as app:
        app.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        yield app


@contextmanager
def repeating(step):
    """Yields a list with an item for each time that the step was taken."""
    done, stop = [], threading.Event()

    def repeat():
        while not stop.wait(0.002):
            done.append(step())

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield done
    finally:
        stop.set()
        thread.join()


def assert_in_use(action, words=HELD):
    assert (action["status"], action["error"]["code"]) == ("failed", "in_use"), action
    assert words in action["error"]["message"]


def assert_free_read(action):
    assert (action["status"], action["result"]["changes"]) == ("succeeded", []), action
    assert action["result"]["exit_code"] == 0, action["result"]["output"]


@pytest.mark.parametrize("name", ["app.db", "file:app.db?mode=ro"])
def test_a_select_on_a_database_that_an_app_holds_costs_no_card_and_loses_no_commit(seat, name):
    with database(seat.workspace) as app:
        action = seat.act("shell.run", command=sql("SELECT n FROM t", name))
        for number in range(100):
            app.execute("INSERT INTO t VALUES (?)", [number])

    assert_free_read(action)
    assert (action["result"]["output"], action["result"]["notes"]) == ("[(1,)]\n", [])
    with closing(sqlite3.connect(seat.workspace / "app.db")) as afterwards:
        assert afterwards.execute("SELECT count(*) FROM t").fetchone() == (101,)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_read_costs_no_card_while_the_app_goes_on_committing(seat, journal):
    with database(seat.workspace, journal) as app:
        with repeating(lambda: app.execute("INSERT INTO t VALUES (2)")) as commits:
            assert_free_read(seat.act("shell.run", command=sql("SELECT count(*) FROM t") + "; : <> app.db"))
        assert app.execute("SELECT count(*) FROM t").fetchone() == (1 + len(commits),)


def test_a_dump_of_a_database_in_use_asks_only_for_the_dump(seat):
    with database(seat.workspace) as app:
        app.execute("PRAGMA wal_autocheckpoint=0")
        with repeating(lambda: app.execute("INSERT INTO t VALUES (2)")):
            action = seat.act_approved("shell.run", command=sql("SELECT min(n) FROM t") + "> rows.txt")

    assert action["result"]["changes"] == [{"path": "rows.txt", "kind": "created"}]


@pytest.mark.parametrize(
    "command",
    [
        sql("INSERT INTO t VALUES (2)"),
        sql("UPDATE t SET n = 1"),
        "rm app.db-wal",
        "rm app.db-shm",
        "echo > app.db-journal",
    ],
)
def test_a_write_to_a_database_in_use_or_its_sidecars_fails_and_names_the_process(seat, command):
    with database(seat.workspace) as app:
        # Setting it back to 1 gives the very pages of an earlier commit.
        app.execute("UPDATE t SET n = 5")

        assert_in_use(seat.act("shell.run", command=command))


def test_a_log_that_is_opened_for_writing_but_only_read_costs_no_card_while_it_grows(seat):
    with (seat.workspace / "a.txt").open("ab", buffering=0) as log, repeating(lambda: log.write(b"line\n")):
        assert_free_read(seat.act("shell.run", command="head -1 <> a.txt"))
        assert_in_use(seat.act("shell.run", command="echo mine >> a.txt"))


def test_chmod_on_an_open_log_and_its_undo_lose_no_lines(seat):
    path = seat.workspace / "a.txt"
    with path.open("ab", buffering=0) as log:
        action = seat.act_approved("shell.run", command="chmod 600 a.txt")
        assert path.stat().st_mode & 0o777 == 0o600
        seat.console.call("POST", f"/actions/{action['id']}/undo")
        log.write(b"two\n")

    assert (path.read_text(), path.stat().st_mode & 0o777) == ("one\ntwo\n", 0o644)


def test_chmod_does_not_reach_through_a_hard_link(seat, tmp_path):
    os.link(seat.workspace / "a.txt", tmp_path / "outside")

    assert seat.act_approved("shell.run", command="chmod 600 a.txt")["status"] == "succeeded"
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("files.edit", {"path": "logs/app.log", "old": "one", "new": "two"}),
        ("files.delete", {"path": "logs/app.log"}),
        ("files.move", {"path": "logs/app.log", "to": "old.log"}),
        ("files.delete", {"path": "linked.log"}),
        ("shell.run", {"command": "touch new; mv logs old"}),
        ("shell.run", {"command": "rm -r logs"}),
    ],
)
def test_nothing_takes_an_open_file_away_at_the_request_or_at_the_approval(console, tool, args):
    seat = console.seat(files={"logs/app.log": "one\n"})
    os.link(seat.workspace / "logs/app.log", seat.workspace / "linked.log")
    before = tree(seat.workspace)
    with (seat.workspace / "logs/app.log").open("a"):
        assert_in_use(seat.act(tool, **args))

    asked = seat.act(tool, **args)
    with (seat.workspace / "logs/app.log").open("a"):
        console.approve(asked)
        assert_in_use(seat.wait(asked))

    assert tree(seat.workspace) == before


def test_a_file_that_is_only_mapped_is_in_use_and_one_that_is_only_read_is_not(seat):
    command, pipe = [sys.executable, "-c", MAP, seat.workspace / "a.txt"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as mapper:
        mapper.stdout.readline()
        assert_in_use(seat.act("files.delete", path="a.txt"), f"(process {mapper.pid})")

    with (seat.workspace / "a.txt").open():
        assert seat.act_approved("files.delete", path="a.txt")["status"] == "succeeded"


def test_an_undo_waits_until_the_file_is_closed(seat):
    undo = f"/actions/{seat.act_approved('files.create', path='app.log', text='one')['id']}/undo"
    with (seat.workspace / "app.log").open("a"):
        refused = seat.console.api.post(undo)

    assert (refused.status_code, refused.json()["code"]) == (409, "in_use")
    assert HELD in refused.json()["detail"]
    seat.console.call("POST", undo)
    assert not (seat.workspace / "app.log").exists()


def test_the_commits_that_a_killed_app_left_in_its_log_survive_an_undo_and_a_waiting_card(seat):
    def killed_after(statement):
        subprocess.run(sql(statement).replace("d.close()", "import os; os._exit(0)"), shell=True, cwd=seat.workspace)

    with database(seat.workspace):
        pass
    done = seat.act_approved("shell.run", command=sql("CREATE TABLE later (n)"))
    waiting = seat.act("shell.run", command=sql("DROP TABLE t"))
    killed_after("INSERT INTO later VALUES (5)")

    assert "app.db-wal holds commits" in seat.console.api.post(f"/actions/{done['id']}/undo").text
    seat.console.answer(waiting)
    assert_in_use(seat.wait(waiting), "app.db-wal holds commits")
    assert seat.act("shell.run", command=sql("SELECT n FROM later"))["result"]["output"] == "[(5,)]\n"
    assert seat.act_approved("shell.run", command=sql("INSERT INTO later VALUES (6)"))["status"] == "succeeded"


@as_every_user
def test_an_ordinary_user_is_protected_as_root_is(seat):
    with database(seat.workspace):
        assert seat.look(sql("SELECT n FROM t")) == "[(1,)]\n"
        with pytest.raises(Exception, match=r"app\.db is open for writing in"):
            seat.rehearse("rm app.db").resolve()
