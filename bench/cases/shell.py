"""Benchmarks gated commands against bare bubblewrap and bare pytest, and counts the prompts in a real job."""

import subprocess

from bench import job
from bench.figures import Figure, side_by_side
from bench.load import acting
from tests.support.consoles import Console

BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "bash", "-c", "true"]


def measure(folder):
    with Console(folder) as console:
        small = console.seat(files={"a.txt": "x"})
        large = console.seat(files={f"node_modules/p{number // 100}/{number}.js": "" for number in range(100_000)})
        bare, in_small, in_large = side_by_side(
            lambda: subprocess.run(BARE, check=True), *(acting(seat, *job.shell("true")) for seat in (small, large))
        )
        yield Figure("true in bare bubblewrap, p50", bare, "ms")
        yield Figure("true through the gate, p50", in_small, "ms")
        yield Figure("true through the gate / bare bubblewrap", in_small / bare, "x", at_most=5)
        yield Figure("with 100,000 files in node_modules / without", in_large / in_small, "x", at_most=1.5)

        project = job.check_out(folder / "project")
        seat = console.seat(workspace=project, toolchains=console.items("/toolchains", workspace=str(project)))
        yield from prompts(console, seat)
        bare, gated = side_by_side(
            # With no variables, since one such as PYTHONDONTWRITEBYTECODE would slow the bare run alone.
            lambda: subprocess.run(job.PYTEST.split(), cwd=project, env={}, check=True, stdout=subprocess.DEVNULL),
            acting(seat, *job.shell(job.PYTEST)),
            rounds=7,
        )
        yield Figure(f"the tests of {job.PROJECT}, bare", bare, "ms")
        yield Figure("the same through the gate / bare", gated / bare, "x", at_most=1.2)


def prompts(console, seat):
    asked, test_runs = 0, []
    for tool, args in job.STEPS:
        action = seat.act(tool, **args)
        if action["status"] == "pending":
            asked += 1
            console.approve(action, scope="run" if asked == 1 else "once")
            action = seat.wait(action)
        assert action["status"] == "succeeded", action
        if args.get("command") == job.PYTEST:
            test_runs.append(action["result"]["exit_code"])
    assert test_runs == [1, 0], test_runs
    assert subprocess.check_output(["git", "rev-list", "--count", "HEAD"], cwd=seat.workspace) == b"2\n"
    yield Figure(f"prompts in a job of {len(job.STEPS)} actions", asked, "prompts", at_most=3)
    each = sum(tool in ("shell.run", "files.edit") for tool, _ in job.STEPS)
    yield Figure("the same job with a prompt for each command or edit", each, "prompts")
