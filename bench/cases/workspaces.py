"""Benchmarks commands against the size of the workspace and of their change, in processor time.

`make bench ONLY=workspaces` takes 5,000 tracked files and 3,000 new ones, and `SCALE=10` ten times as many.
"""

import json
import os
import time
from functools import partial

from bench.figures import Figure, process_status, processor_time
from tests.support.consoles import IN_MOTION, Console
from tests.support.projects import sh, write

SCALE = int(os.environ.get("SCALE", "1"))
USUAL_FILES, NEW_FILES = 5000, 3000 * SCALE
FILES_IN_FOLDER = 10
COMMANDS, COMMITS = 20, 10
# What was found in a folder that has only just changed is not remembered.
SETTLING_SECONDS = 3
GENERATE = f"""python3 -c '
import os
for n in range({NEW_FILES}):
    os.makedirs(f"made/d{{n // 100}}", exist_ok=True)
    with open(f"made/d{{n // 100}}/f{{n}}.txt", "w") as file:
        file.write(f"line {{n}}\\n" * 40)
'"""


def measure(folder):
    sizes = sorted({USUAL_FILES // 10 if SCALE == 1 else USUAL_FILES, USUAL_FILES * SCALE})
    repositories = [repository(folder / f"repository{size}", size) for size in sizes]
    time.sleep(SETTLING_SECONDS)
    for name, case in (("commits", partial(commands, sizes, repositories)), ("new", new_files)):
        (folder / name).mkdir()
        with Console(folder / name) as console:
            yield from case(console)


def commands(sizes, repositories, console):
    seats, costs = [console.seat(workspace=each, preset="autonomous") for each in repositories], []
    for size, seat in zip(sizes, seats, strict=True):
        run(seat, "true", 2)
        costs.append(processor_time(partial(run, seat, "true", COMMANDS)) / COMMANDS)
        yield Figure(f"true among {size:,} files", costs[-1], "ms")
    yield Figure("  the larger / the smaller", costs[1] / costs[0], "x", at_most=1.5)

    commit = partial(run, seats[1], "echo more >>package0/module0.py && git commit -qam more")
    commit(4)
    memory, stored = process_status(console.process, "VmRSS"), stored_bytes(console)
    yield Figure(f"a commit among {sizes[1]:,} files", processor_time(partial(commit, COMMITS)) / COMMITS, "ms")
    after = process_status(console.process, "VmRSS")
    yield Figure("  memory (RSS) after the last", after / 1024, "MiB")
    yield Figure("  its growth with each", (after - memory) / 1024 / COMMITS, "MiB", at_most=1)
    yield Figure("  undo data for each", (stored_bytes(console) - stored) / 1000 / COMMITS, "kB", at_most=50)


def new_files(console):
    seat = console.seat(preset="ask")
    run(seat, "true")
    (bare_folder := console.folder / "bare").mkdir()
    bare = processor_time(partial(sh, bare_folder, f"{GENERATE} && sync -f ."))
    yield Figure(f"writing {NEW_FILES:,} files, bare, and one sync", bare, "ms")
    actions = []

    def rehearse():
        # Polling the action would be counted too.
        with console.live() as socket:
            actions.append(seat.post("shell.run", {"command": GENERATE}).json())
            while "approvals" not in json.loads(socket.recv())["topics"]:
                pass

    rehearsing = processor_time(rehearse)
    yield Figure("  rehearsing that", rehearsing, "ms")
    queue = console.api.get("/approvals")
    yield Figure("  GET /approvals with its card", len(queue.content) / 1000, "kB", at_most=100)

    def apply():
        console.approve(actions[0], digest=queue.json()["items"][0]["digest"])
        while (status := seat.wait(actions[0])["status"]) in IN_MOTION:
            pass
        assert status == "succeeded"

    applying = processor_time(apply)
    yield Figure("  applying it", applying, "ms")
    yield Figure("  both / bare", (rehearsing + applying) / bare, "x", at_most=2)
    yield Figure("  peak memory (RSS)", process_status(console.process, "VmHWM") / 1024, "MiB", at_most=200)


def run(seat, command, times=1):
    for _ in range(times):
        action = seat.post("shell.run", {"command": command}, wait=60).json()
        assert (action["status"], action["result"]["exit_code"]) == ("succeeded", 0), action


def repository(folder, files):
    """It has an untracked env file, as most projects do, which each command must find and hide."""
    folders = (n // FILES_IN_FOLDER for n in range(files))
    names = (f"package{at // 20}/{f'part{at}/' if at % 20 else ''}module{n}.py" for n, at in enumerate(folders))
    write(folder, {name: f"# {name}\n" for name in names} | {".gitignore": ".env\n", ".env": "DEBUG=1\n"})
    sh(folder, "git init -qb main; git config gc.auto 0")
    sh(folder, "git config user.name Benchmark; git config user.email benchmark@example.invalid")
    # With a large file threshold of one byte, git writes straight to a pack, as a clone has it.
    sh(folder, "git -c core.bigFileThreshold=1 add -A; git commit -qm Import")
    return folder


def stored_bytes(console):
    """A file with several hard links counts once, as it does for `du`."""
    files = (path.stat() for path in (console.home / "actions").rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values())
