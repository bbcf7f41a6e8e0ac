"""Takes one project through an agent's day in the sandbox, between the operator's own commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from agents.confine.reach import Reach
from agents.confine.sandbox.discovery import discover
from agents.confine.sandbox.view import SYSTEM_PATH
from tests.support.shells import Seat
from tests.support.sites import site
from tests.toolchains.kinds import IGNORED, INSTALLED

SECONDS = 600


def stamps(folder):
    statuses = {path: path.lstat() for path in folder.rglob("*")}
    return {path: (status.st_mode, status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def operators_environment(kind, home):
    """A new home folder, with the machine's uv and Rust where an operator would have them."""
    (home / ".local/bin").mkdir(parents=True)
    shutil.copy(Path(sys.executable).with_name("uv"), home / ".local/bin")
    (home / ".gitconfig").write_text("[user]\nname = Operator\nemail = operator@example.com\n")
    path = [*(INSTALLED / folder for folder in kind.path), home / ".local/bin", Path.home() / ".cargo/bin", SYSTEM_PATH]
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    # The JVM takes the home folder from the user database.
    java = f"-Duser.home={home}"
    return {"HOME": str(home), "PATH": ":".join(map(str, path)), "RUSTUP_HOME": rustup, "JAVA_TOOL_OPTIONS": java}


def travel(kind, folder, monkeypatch):
    seat, home, scratch = Seat.under(folder), folder / "operator", folder / "registry"
    scratch.mkdir()
    environment = operators_environment(kind, home)
    with site() as server:
        server.routes.update(kind.registry(server.url, scratch))
        host = f"{kind.host}:{server.port}"
        variables = {name: value.replace("@URL@", f"http://{host}") for name, value in kind.variables.items()}
        for name, text in {**kind.files, ".gitignore": IGNORED}.items():
            (seat.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (seat.workspace / name).write_text(text.replace("@URL@", server.url))

        def operator(command):
            done = subprocess.run(
                ["bash", "-c", command],
                cwd=seat.workspace,
                env={**environment, **variables, "LANG": "C.UTF-8"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            return done.stdout

        operator(f"git init -qb main && {kind.setup} && git add -A && git commit -qm first")
        for name in [name for name in os.environ if name.startswith(("XDG_", "CARGO_", "GO", "GRADLE_", "PNPM_"))]:
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        seat.overrides = {"reach": Reach((host.lower(),), tuple(discover(seat.workspace)), variables)}
        before = stamps(home)

        steps = [seat.run(kind.install, network=[host.lower()], timeout=SECONDS)]
        for command in (kind.test, kind.build, kind.format, "git add -A && git commit -m 'Add a package'"):
            steps.append(seat.run(command, timeout=SECONDS))
        for step in steps:
            assert not step["notes"], (step["notes"], step["output"])
        assert (seat.workspace / kind.built).is_file()
        assert "  \n" not in (seat.workspace / kind.source).read_text()
        assert stamps(home) == before

        assert operator("git status --short; git log --format=%s") == "Add a package\nfirst\n"
        operator(f"{kind.afterwards} && {kind.test} && git commit --allow-empty -m later")
