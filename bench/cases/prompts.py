"""Counts the prompts in three tasks on real repositories, on first use: in a seat, and through a host's hooks."""

import subprocess

from bench.figures import Figure
from bench.tasks import clsx, flask, jsmn, registry
from bench.tasks.players import InSeat, ThroughHooks
from tests.support.consoles import Console
from tests.support.hooks import Machine

TASKS = (flask.TASK, clsx.TASK, jsmn.TASK)


def measure(folder):
    with Console(folder) as console, registry.serving(folder / "registry", TASKS) as address:
        machine = Machine(console, folder)
        machine.cli("connect", "claude-code", "--gated")

        def in_seat(task):
            player = InSeat(console, check_out(task, folder / "seat" / task.name), address)
            git(player.workspace, "fetch")
            player.play(steps := [step for step in task.steps if not step.hooks_only])
            return player.prompts, len(steps)

        def through_hooks(task):
            player = ThroughHooks(console, check_out(task, folder / "hooks" / task.name), address)
            player.play(task.steps, machine.hook(player.workspace, session=task.name))
            return player.prompts, len(task.steps)

        for way, play, most in (("through hooks", through_hooks, 10), ("in a seat", in_seat, 5)):
            asked = taken = 0
            for task in TASKS:
                prompts, actions = play(task)
                asked, taken = asked + len(prompts), taken + actions
                yield Figure(f"{task.name}, {actions} actions {way}", len(prompts), "prompts")
                yield from (f"    {summary}" for summary in prompts)
            yield Figure(f"prompts per 100 actions {way}", 100 * asked / taken, "prompts", at_most=most)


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
