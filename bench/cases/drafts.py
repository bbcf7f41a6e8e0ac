"""Benchmarks making, using, reviewing and landing drafts, on 10,000 source files with 30,000 dependency files.

`make bench ONLY=drafts SCALE=10` takes ten times as many. Slow steps are also given in processor time, which other work
on the machine disturbs less.
"""

import itertools
import os
import re
import subprocess
import sysconfig
import time
from functools import partial
from pathlib import Path

from agents.maintenance.spare_memory import CACHED_SECONDS
from bench.figures import Figure, percentile, process_status, process_tree, processor_time, side_by_side, timed
from bench.load import acting
from bench.project import PROJECT, PYTEST, check_out
from tests.support.consoles import Console, until
from tests.support.drafts import draft_of, shell
from tests.support.projects import sh, write

SCALE = int(os.environ.get("SCALE", "1"))
SOURCE_FILES, DEPENDENCY_FILES = 10_000 * SCALE, 30_000 * SCALE
MAX_FILE_CHARACTERS = 4000
CHANGED_FILES = 200
DRAFTS = 10
LATER = "  once its caches have been emptied", CACHED_SECONDS + 5
CHANGE = f"git ls-files '*.py' | head -{CHANGED_FILES} | xargs sed -i '1i # changed' && git commit -qam change"


def measure(folder):
    large, small = repository(folder / "large", SOURCE_FILES, DEPENDENCY_FILES), repository(folder / "small", 200, 0)
    with Console(folder) as console:
        in_large, in_small = (console.seat(workspace=each, preset="draft") for each in (large, small))
        rehearsing = console.seat(workspace=large, preset="autonomous")
        # What the console does once for any seat is no part of a draft's cost.
        shell(rehearsing, "true")
        shell(in_small, "true")
        yield from making(console, in_large, folder)

        rehearsed, drafted, drafted_small = side_by_side(
            *(acting(seat, "shell.run", {"command": "true"}) for seat in (rehearsing, in_large, in_small))
        )
        yield Figure(f"true in a live draft: {drafted:.0f} ms / rehearsed", drafted / rehearsed, "x", at_most=0.5)
        yield Figure("the same / in a repository of 200 files", drafted / drafted_small, "x", at_most=1.5)

        yield from landing(console, in_large, in_small)
        yield from testing(console, check_out(folder / "project"))


def making(console, seat, folder):
    wait_until_idle(console)
    memory, layers = process_status(console.process, "VmRSS"), console.home / "drafts/.layers"
    worktrees, drafts = [], []
    for number in range(DRAFTS):
        drafts.append(cost(partial(shell, seat, "true", {"Seatwarden-Run": str(number)} if number else None)))
        if number < 3:
            worktrees.append(cost(partial(sh, seat.workspace, f"git worktree add -q --detach {folder}/tree{number}")))
        if not number:
            first_layers = set(layers.iterdir())
    for column, kind in enumerate(("time", "processor time")):
        worktree, later = (percentile([each[column] for each in costs]) for costs in (worktrees, drafts[1:]))
        yield Figure(f"git worktree add, {kind}", worktree, "ms")
        yield Figure("  the first draft, up to its first command's end / that", drafts[0][column] / worktree, "x", 2)
        yield Figure("  a later draft / that", later / worktree, "x", at_most=1)
    yield Figure("copies of the dependencies that later drafts add", len(set(layers.iterdir()) - first_layers), "", 0)
    wait_until_idle(console)
    for label, pause in ((f"growth of the console's memory (RSS) with {DRAFTS} idle drafts", 0), LATER):
        time.sleep(pause)
        yield Figure(label, (process_status(console.process, "VmRSS") - memory) / 1024, "MiB")
    yield Figure("processes that they hold", len(process_tree(console.process.pid)) - 1, "", at_most=0)


def landing(console, *seats):
    landings = []
    for seat in seats:
        shell(seat, CHANGE)
        path = f"/drafts/{draft_of(seat)['id']}"
        review = partial(console.call, "GET", path)
        if not landings:
            first, *again = (cost(review) for _ in range(4))
            for column, kind in enumerate(("time", "processor time")):
                yield Figure(f"the first review of {CHANGED_FILES} files, {kind}", first[column], "ms", at_most=300)
                yield Figure("  a later one", percentile([each[column] for each in again]), "ms", at_most=300)
        shown = review()
        assert len(shown["files"]) == CHANGED_FILES
        landings.append(processor_time(partial(console.call, "POST", f"{path}/land", {"digest": shown["digest"]})))
        assert draft_of(seat)["status"] == "landed"
    yield Figure("landing them, processor time", landings[0], "ms")
    yield Figure("the same / in a repository of 200 files", landings[0] / landings[1], "x", at_most=1.5)


def testing(console, project):
    toolchains = console.items("/toolchains", workspace=str(project))
    seat = console.seat(workspace=project, toolchains=toolchains, preset="draft")
    # The kernel does not count a draft's commands towards the console, so bash is asked what they took.
    line = f"{PYTEST} >/dev/null && times"
    ways = (
        partial(subprocess.check_output, ["/bin/bash", "-c", line], cwd=project, env={}, text=True),
        partial(shell, seat, line),
    )

    def run(way):
        printed = []
        took = timed(lambda: printed.append(way()))
        return took, 1000 * sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", printed[0]))

    # The first round fills Python's caches and makes the draft.
    _, *rounds = ([run(way) for way in ways] for _ in range(8))
    for column, kind in enumerate(("time", "their own processor time")):
        bare, drafted = (percentile([each[column] for each in costs]) for costs in zip(*rounds, strict=True))
        yield Figure(f"the tests of {PROJECT}, bare, {kind}", bare, "ms")
        yield Figure("  in a draft / that", drafted / bare, "x", at_most=1.1)


def repository(folder, sources, dependencies):
    """Its files are the beginnings of the installed libraries' modules, each made unlike the others."""
    modules = sorted(Path(sysconfig.get_path("purelib")).glob("django/**/*.py"))
    texts = itertools.cycle([path.read_text()[:MAX_FILE_CHARACTERS] for path in modules])
    write(folder, {f"package{n // 40}/module{n}.py": f"# {n}\n{next(texts)}" for n in range(sources)})
    write(folder, {f"node_modules/p{n // 20}/{n}.js": f"// {n}\n" for n in range(dependencies)})
    sh(folder, "echo node_modules/ >.gitignore; git init -qb main; git config gc.auto 0")
    sh(folder, "git config user.name Benchmark; git config user.email benchmark@example.invalid")
    # With a large file threshold of one byte, git writes straight to a pack, as a clone has it.
    sh(folder, "git -c core.bigFileThreshold=1 add -A; git commit -qm Import")
    return folder


def cost(function):
    """The milliseconds that one call takes, by the clock and in processor time."""
    times = []
    used = processor_time(lambda: times.append(timed(function)))
    return times[0], used


def wait_until_idle(console):
    """The sandbox of a run that has ended closes at once. The run's name gets the draft back."""
    drafts = console.items("/drafts")
    for draft in drafts:
        console.call("POST", f"/runs/{draft['run']}/end")
    until(lambda: not any(console.call("GET", f"/drafts/{draft['id']}/activity")["live"] for draft in drafts))
