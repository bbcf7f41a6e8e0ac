"""One trial: a fresh console on a small disk, a seeded series of faults while agents work, and the inquest."""

import itertools
import os
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.faults import inquest
from tests.faults.drafting import Stage
from tests.faults.workload import Workload
from tests.support.consoles import Console, until
from tests.support.modes import Mode
from tests.support.services import Postgres, Redis
from tests.support.sites import Reply, site

DISK_BYTES = 160 << 20
MAX_SPARE_BYTES = 64 << 10
WORKERS = 2
SERVER = "the server"
# In every CYCLE kills the disk fills twice, at these places.
CYCLE, ROOM_COMES_BACK, KILLED_WHILE_FULL = 10, 1, 3
MAX_REPLIES_BETWEEN_FAULTS = 40
# A database goes on for a while in the space that its files already have.
MAX_PROBES = 300


def run(disk, log, seed, kills, mode):
    """Returns the figures and the findings."""
    choices, figures = random.Random(seed), Counter()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=disk)))
        console, victims, servers = _start(cleanup, disk, folder, log, mode)
        counter = cleanup.enter_context(site({"*": Reply()}))
        workload = cleanup.enter_context(Workload(console, counter, seed))

        aims = itertools.cycle([*((drafter, stage) for stage in Stage for drafter in workload.drafters), None])
        turns = [victim for _ in range(kills) for victim in choices.sample(victims, len(victims))]
        for number, (name, kill, restart) in enumerate(turns[:kills]):
            _let_work(workload, choices)
            if number % CYCLE == ROOM_COMES_BACK:
                with _full(disk, workload, choices, servers):
                    figures["full disks"] += 1
                # With neither the console nor a worker restarted, it must work again.
                _succeed(workload)
            if number % CYCLE == KILLED_WHILE_FULL:
                with _full(disk, workload, choices, servers):
                    figures["full disks"] += 1
                    kill()
            else:
                if name == SERVER:
                    if aim := next(aims):
                        _aim_at_draft(workload, choices, *aim)
                    busy = ((each.stage, each.SUBJECT) for each in workload.drafters)
                    figures.update(f"kills while {stage} {subject}" for stage, subject in busy if stage)
                kill()
            restart()
            figures[f"kills of {name}"] += 1

        with suppress(AssertionError):
            until(workload.end)
        _succeed(workload)
        findings = list(inquest.findings(workload))
    figures.update(deed.action["status"] for deed in workload.deeds if deed.action)
    for drafter in workload.drafters:
        figures.update(drafter.figures)
    figures.update({"actions": len(workload.deeds), "503 replies": workload.refusals})
    return figures, findings


def _start(cleanup, disk, folder, log, mode):
    """The console; each process that can be killed, with the means to kill it and to start it again; the servers."""
    servers, choices = [], {}
    if mode == Mode.SCALED:
        postgres, redis = servers = [cleanup.enter_context(service(disk, log)) for service in (Postgres, Redis)]
        urls = {"SEATWARDEN_DATABASE_URL": postgres.url(postgres.create()), "SEATWARDEN_REDIS_URL": redis.url}
        choices = {"workers": WORKERS, **urls}
    console = Console(folder, **choices)
    console.log = log
    cleanup.enter_context(console)
    workers = [("a worker", worker.kill, worker.launch) for worker in console.workers]
    others = [(type(server).__name__, server.kill, server.start) for server in servers]
    return console, [(SERVER, console.kill, console.launch), *workers, *others], servers


def _let_work(workload, choices, unless=lambda: False):
    goal = workload.replies + choices.randint(1, MAX_REPLIES_BETWEEN_FAULTS)
    until(lambda: workload.check_running() or workload.replies >= goal or unless())


def _aim_at_draft(workload, choices, drafter, stage):
    """Drafts are slower than the other work, so kills that came at any time would seldom meet their later stages."""
    until(lambda: workload.check_running() or drafter.stage == stage)
    _let_work(workload, choices, unless=lambda: drafter.stage != stage)


def _succeed(workload):
    until(lambda: workload.seats[0].post("files.list", {}, wait=5).json()["status"] == "succeeded")


@contextmanager
def _full(disk, workload, choices, servers):
    assert os.path.ismount(disk) and shutil.disk_usage(disk).total == DISK_BYTES, "only the trial's own disk is filled"
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(1 << 20)):
                pass
        ballast.truncate(ballast.tell() - choices.randrange(MAX_SPARE_BYTES))
        any(workload.seats[0].post("files.list", {}).is_server_error for _ in range(MAX_PROBES))
        # PostgreSQL shuts itself down when its log has no room, and each reply then takes as long as it is waited for.
        _let_work(workload, choices, unless=lambda: any(server.process.poll() is not None for server in servers))
        yield
    for server in servers:
        server.start()
