"""The types in which the prompt benchmark's tasks are written.

In a command, @WORKSPACE@ stands for the checkout, @TMP@ for a folder outside it and @PORT@ for a free port.
"""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Step:
    tool: str
    args: dict
    # The command must exit with an error, as a test does before its fix.
    fails: bool = False
    # It needs the package registry.
    installs: bool = False
    # It needs the git remote.
    remote: bool = False
    # It starts, uses or stops a server that outlives its command.
    dev_server: bool = False


@dataclass(frozen=True)
class Task:
    name: str
    repository: str
    commit: str
    steps: tuple[Step, ...]
    # What the registry's stand-in must hold.
    wheels: tuple[str, ...] = ()
    node_packages: tuple[str, ...] = ()
    # What someone else pushes meanwhile, as {path: (old, new)}.
    upstream: dict = field(default_factory=dict)


def shell(command, **traits):
    return Step("shell.run", {"command": command}, **traits)


def listing(glob):
    return Step("files.list", {"glob": glob})


def read(path):
    return Step("files.read", {"path": path})


def search(pattern, path="."):
    return Step("files.search", {"pattern": pattern, "path": path})


def edit(path, old, new):
    return Step("files.edit", {"path": path, "old": old, "new": new})


def create(path, text):
    return Step("files.create", {"path": path, "text": text})


def with_dev_server(*steps):
    return (replace(step, dev_server=True) for step in steps)
