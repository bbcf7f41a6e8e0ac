import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.conf import settings
from django.db import connection

from audit import table
from audit.engines import postgresql
from audit.verify import verify
from tests.audit.history import found, note, notes
from tests.support.consoles import ROOT
from tests.support.databases import using_postgres
from tests.support.modes import scaled_only, sqlite_only

pytestmark = pytest.mark.usefixtures("home")

PIECES = [*"/.-_'\"\\%:*&|!() ", " ", " ", "src", "app", "apple", "Report", "report7", "py", "報告", "é", "x" * 70]
WRITER = """
from concurrent.futures import ThreadPoolExecutor
from console import boot
boot.setup()
from audit.models import Upkeep
from audit.transaction import transactional
from tests.audit.history import note

@transactional
def count(_):
    Upkeep.objects.update(compactions=Upkeep.objects.get().compactions + 1)
    note()

print(flush=True)
input()
list(ThreadPoolExecutor(4).map(count, range(60)))
"""


@sqlite_only
def test_a_search_finds_the_same_events_on_both_databases(postgres, migrated_postgres, monkeypatch):
    monkeypatch.setattr(postgresql, "NEARBY", 30)
    chance = random.Random(7)
    texts = ["".join(chance.choices(PIECES, k=chance.randint(1, 8))) for _ in range(100)]
    # More words than a tsvector has positions for, and more terms than it holds.
    texts += [" ".join(f"w{number}" for number in range(count)) + " src/app" for count in (20_000, 40_000)]
    parts = [text[start : start + chance.randint(1, 12)] for text in texts * 2 for start in [chance.randrange(4)]]
    queries = [chance.choice(["{}", '"{}"', "-{}", "{} seat:s1", "app {}"]).format(part) for part in parts]
    queries += ['"w19998 w19999"', '"w19999 w19998"', '"w39999 src/ap"', "w3999", "-w39999 w1", "seat:s0 seat:s2"]

    def results():
        for number, text in enumerate(texts):
            note(text, seat=f"s{number % 3}")
        return [(query, found(query, limit=40), found(query, after=10, limit=40)) for query in queries]

    expected = results()
    with using_postgres(postgres.url(postgres.create(migrated_postgres))):
        assert results() == expected
    assert sum(bool(seqs) for _, seqs, _ in expected) > len(queries) / 2


def test_writers_in_several_processes_take_turns_and_make_one_chain(home):
    environment = {"SEATWARDEN_HOME": str(home), "SEATWARDEN_DATABASE_URL": settings.DATABASE_URL}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER], cwd=ROOT, env=environment, **pipes) for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda writer: writer.communicate(b"\n"), writers))

    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert verify().count == table.fetch("SELECT compactions FROM audit_upkeep")[0][0] == 180


@scaled_only
def test_more_threads_than_the_server_has_connections_can_wait_at_once():
    [(allowed,)] = table.fetch("SHOW max_connections")
    everyone = Barrier(int(allowed) + 20)

    def write_and_wait(_):
        note()
        table.head()
        everyone.wait(60)

    with ThreadPoolExecutor(everyone.parties) as pool:
        list(pool.map(write_and_wait, range(everyone.parties)))
    assert verify().count == everyone.parties


@scaled_only
def test_connections_that_the_server_ended_are_replaced_unnoticed(postgres):
    notes(2)
    with postgres.connect() as server:
        ending = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s"
        assert server.execute(ending, [connection.settings_dict["NAME"]]).fetchall()

    assert note() == verify().count == 3
