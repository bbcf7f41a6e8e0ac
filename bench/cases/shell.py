"""Benchmarks gated commands against bare bubblewrap and bare pytest."""

import subprocess

from bench.figures import Figure, side_by_side
from bench.load import acting
from bench.project import PROJECT, PYTEST, check_out
from tests.support.consoles import Console

BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "bash", "-c", "true"]


def measure(folder):
    with Console(folder) as console:
        small = console.seat(files={"a.txt": "x"})
        large = console.seat(files={f"node_modules/p{number // 100}/{number}.js": "" for number in range(100_000)})
        bare, in_small, in_large = side_by_side(
            lambda: subprocess.run(BARE, check=True),
            *(acting(seat, "shell.run", {"command": "true"}) for seat in (small, large)),
        )
        yield Figure("true in bare bubblewrap, p50", bare, "ms")
        yield Figure("true through the gate, p50", in_small, "ms")
        yield Figure("true through the gate / bare bubblewrap", in_small / bare, "x", at_most=5)
        yield Figure("with 100,000 files in node_modules / without", in_large / in_small, "x", at_most=1.5)

        project = check_out(folder / "project")
        seat = console.seat(workspace=project, toolchains=console.items("/toolchains", workspace=str(project)))
        bare, gated = side_by_side(
            # With no variables, since one such as PYTHONDONTWRITEBYTECODE would slow the bare run alone.
            lambda: subprocess.run(PYTEST.split(), cwd=project, env={}, check=True, stdout=subprocess.DEVNULL),
            acting(seat, "shell.run", {"command": PYTEST}),
            rounds=7,
        )
        yield Figure(f"the tests of {PROJECT}, bare", bare, "ms")
        yield Figure("the same through the gate / bare", gated / bare, "x", at_most=1.2)
