"""Benchmarks launched programs: the start, typing, and the pages beside 20 of them.

If sandbox-runtime's `srt` is on the PATH, the start is compared with it.
"""

import json
import os
import pty
import shutil
import subprocess
import sys
import tty
from functools import partial
from pathlib import Path

from bench.figures import Figure, processor_time, side_by_side
from bench.load import page_reader
from tests.support import launches
from tests.support.consoles import Console, until
from tests.support.hooks import repository
from tests.support.model_calls import TOOLS, ask, post, store_key
from tests.support.models import ModelServer, call
from tests.support.terminals import terminal

STARTS = 6
KEYS = 200
AGENTS = 20
PAGES = {"dashboard": "", "approval queue": "approvals", "an agent's page": "agents/{}"}
# Each redraws a line ten times a second, as a spinner does, and calls its model every five seconds.
AT_WORK = "sleep $((RANDOM % 5)); while {}; do for n in {{1..50}}; do printf '\\rStep %s' $n; read -t 0.1; done; done"


def measure(folder):
    project = repository(folder / "project", {f"src/{number}.txt": "text\n" * 50 for number in range(200)})
    command = [str(Path(sys.executable).with_name("seatwarden"))]
    for name in ("busy", "calm"):
        (folder / name).mkdir()
    with Console(folder / "busy", command=command) as console:
        yield from _start(console, project)
        yield _typing(console, project)
        with Console(folder / "calm") as calm:
            yield from _pages(console, calm, project)


def _start(console, project):
    def running(*command):
        options = {"cwd": project, "env": console.environment, "stdin": subprocess.DEVNULL, "capture_output": True}
        return partial(subprocess.run, command, check=True, **options)

    running(*console.command, "launch", "--", "true")()
    ways = {"launch -- true": running(*console.command, "launch", "--draft", launches.latest(console)["draft"], "true")}
    if shutil.which("srt"):
        rules = {"network": {"allowedDomains": [], "deniedDomains": []}}
        rules["filesystem"] = {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
        (settings := console.folder / "srt.json").write_text(json.dumps(rules))
        ways["srt true"] = running("srt", "--settings", settings, "true")
    clock = side_by_side(*ways.values(), rounds=STARTS)
    used = [processor_time(lambda way=way: [way() for _ in range(STARTS)]) / STARTS for way in ways.values()]
    for kind, times in (("clock", clock), ("processor time", used)):
        yield from (Figure(f"{name}, {kind}", time, "ms") for name, time in zip(ways, times, strict=True))
        if len(times) > 1:
            yield Figure(f"launch / srt, {kind}", times[0] / times[1], "x", at_most=0.5)


def _typing(console, project):
    """From a key to its echo by `cat`."""
    keyboard, device = pty.openpty()
    tty.setraw(device)
    script = "stty raw -echo; echo ready; cat"
    with (
        subprocess.Popen(["cat"], stdin=device, stdout=device) as bare,
        terminal(console, "launch", "bash", "-c", script, folder=project) as launched,
    ):
        launched.expect("ready")
        direct, through = side_by_side(
            lambda: (os.write(keyboard, b"x"), os.read(keyboard, 1)),
            lambda: (launched.type("x"), launched.expect("x")),
            rounds=KEYS,
        )
        bare.kill()
    os.close(keyboard)
    os.close(device)
    console.call("POST", f"/launches/{launches.latest(console)['id']}/stop")
    return Figure("added to a key's echo, p50", through - direct, "ms", at_most=5)


def _pages(busy, calm, project):
    with ModelServer(lambda asked: call("Bash", "Looking.", command="pytest -q")) as model:
        script, drafts = AT_WORK.format(post(f"{model.url}/v1/messages", ask(tools=TOOLS))), []
        for console, count in ((calm, 1), (busy, AGENTS)):
            store_key(console, model.url)
            started = [launches.start(console, project, script) for _ in range(count)]
            drafts.append(started[0]["draft"])
        until(lambda: len(model.requests) > AGENTS)
        readers = [page_reader(calm), page_reader(busy)]
        for name, path in PAGES.items():
            reads = (partial(read, path.format(draft)) for read, draft in zip(readers, drafts, strict=True))
            one, many = side_by_side(*reads, rounds=30)
            yield Figure(f"{name} beside {AGENTS} agents at work, p50", many, "ms", at_most=100)
            yield Figure(f"{name}, against one agent", many / one, "x", at_most=2)
