"""One trial: a fresh console on a small disk, a seeded series of faults while agents work, and the inquest."""

import os
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.consoles import Console, until
from tests.faults import inquest
from tests.faults.workload import Workload
from tests.sites import Reply, site

DISK_BYTES = 96 << 20
KILLS_PER_FULL_DISK = 10
MOST_REPLIES_BETWEEN_FAULTS = 40
# SQLite goes on for a while in the space that its log already has.
MOST_PROBES = 300


def run(disk, log, seed, kills):
    """Returns the figures and the findings."""
    choices, figures = random.Random(seed), Counter()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=disk)))
        console = Console(folder)
        console.log = log
        cleanup.enter_context(console)
        victims = {"server": (console.kill, console.launch)}
        counter = cleanup.enter_context(site({"*": Reply()}))
        workload = cleanup.enter_context(Workload(console, counter, seed))

        for number, name in enumerate(choices.choices(list(victims), k=kills)):
            kill, restart = victims[name]
            _let_work(workload, choices)
            if number % KILLS_PER_FULL_DISK == 1:
                with _full(disk, spare=choices.randrange(64 << 10)):
                    _exhaust(workload)
                    _let_work(workload, choices)
                figures["full disks"] += 1
                # With nothing restarted, it must work again.
                _succeed(workload)
            kill()
            restart()
            figures[f"kills of {name}"] += 1

        with suppress(AssertionError):
            until(workload.end)
        _succeed(workload)
        findings = list(inquest.findings(workload))
    figures.update(deed.action["status"] for deed in workload.deeds if deed.action)
    figures.update({"actions": len(workload.deeds), "503 replies": workload.refusals})
    return figures, findings


def _let_work(workload, choices):
    goal = workload.replies + choices.randint(1, MOST_REPLIES_BETWEEN_FAULTS)
    until(lambda: workload.check_running() or workload.replies >= goal)


def _exhaust(workload):
    any(workload.seats[0].post("files.list", {}).is_server_error for _ in range(MOST_PROBES))


def _succeed(workload):
    until(lambda: workload.seats[0].post("files.list", {}, wait=5).json()["status"] == "succeeded")


@contextmanager
def _full(disk, spare):
    assert os.path.ismount(disk) and shutil.disk_usage(disk).total == DISK_BYTES, "only the trial's own disk is filled"
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(1 << 20)):
                pass
        ballast.truncate(ballast.tell() - spare)
        yield
