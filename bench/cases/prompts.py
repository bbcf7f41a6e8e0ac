"""Counts the prompts in three tasks on real repositories, on first use, for each way of working."""

import secrets
import subprocess
from contextlib import contextmanager

from bench.figures import Figure
from bench.tasks import clsx, flask, jsmn, registry
from bench.tasks.players import FORGE, Confined, InDraft, InSeat, ThroughHooks
from tests.support.egress import trusting_console
from tests.support.forges import REPOSITORY, forge, outbound_proxy

TASKS = (flask.TASK, clsx.TASK, jsmn.TASK)
# Each with its player and its target.
WAYS = {
    "in a draft": (InDraft, None),
    "through hooks, confined": (Confined, 10),
    "through hooks, gated": (ThroughHooks, 10),
    "in a seat": (InSeat, 5),
}


def measure(folder, ways=tuple(WAYS), tasks=TASKS):
    with (
        trusting_console(folder) as console,
        registry.serving(folder / "registry", tasks) as address,
        _forge(console, folder) as server,
    ):
        for way in ways:
            kind, most = WAYS[way]
            asked = taken = 0
            for task in tasks:
                project = check_out(task, folder / kind.__name__ / task.name)
                if kind.sandboxed:
                    server.bare = project.with_name("remote.git")
                    git(project, "remote", "set-url", "origin", f"https://{FORGE}{REPOSITORY}")
                (player := kind(console, project, address)).play(task)
                actions = len(task.steps) - len(player.left_out)
                asked, taken = asked + len(player.prompts), taken + actions
                yield Figure(f"{task.name}, {actions} actions {way}", len(player.prompts), "prompts")
                yield from (f"    {summary}" for summary in player.prompts)
                yield from (f"    LEFT OUT: {command}" for command in player.left_out)
                yield from (f"    REPLACED: {command}" for command in player.replaced)
            yield Figure(f"prompts per 100 actions {way}", 100 * asked / taken, "prompts", at_most=most)


@contextmanager
def _forge(console, folder):
    """A forge behind TLS whose token is in the vault. It is the only host that the console's proxy leads to."""
    token = secrets.token_hex(20)
    with (
        forge(folder, token, tls=True, certified_as=[FORGE]) as server,
        outbound_proxy({f"{FORGE}:443": server.site.port}) as proxy,
    ):
        console.call("PUT", "/proxy", {"url": proxy})
        console.cli("secret", "set", "GH_TOKEN", "--forge", FORGE, input=token)
        yield server


def check_out(task, folder):
    """A clone of a remote of its own. The task's upstream change reaches that remote after the clone was made."""
    remote, project, other = folder / "remote.git", folder / task.name, folder / "other"
    remote.mkdir(parents=True)
    git(remote, "init", "--bare", "--initial-branch=main")
    git(remote, "fetch", "--depth=20", f"https://github.com/{task.repository}", f"{task.commit}:refs/heads/main")
    for clone in (project, other) if task.upstream else (project,):
        git(folder, "clone", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", remote, clone)
    for path, (old, new) in task.upstream.items():
        (other / path).write_text((other / path).read_text().replace(old, new))
        git(other, "commit", "-am", f"Change {path}")
        git(other, "push")
    return project


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
