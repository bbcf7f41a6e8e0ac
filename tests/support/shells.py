"""Drives `shell.run` as the gate does, without the gate."""

import os
import stat
import subprocess
import sys
import tempfile
import traceback
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

from agents.tools.base import Context, Outcome
from agents.tools.shell.run import TOOL, Run, Shell
from tests.support.contexts import make_context

ORDINARY_USER = 54321


@dataclass
class Rehearsal:
    tool: Shell
    args: Run
    context: Context
    outcome: Outcome

    def __getitem__(self, key):
        return self.outcome.result[key]

    @property
    def changes(self):
        return {change["path"]: change["kind"] for change in self["changes"]}

    @property
    def notes(self):
        return " ".join(self["notes"])

    def resolve(self):
        return self.tool.resolve(self.args, replace(self.context, rehearsed=True))

    def touches(self):
        return {touch.target: touch for touch in self.resolve().touches}

    def apply(self):
        resolution = self.resolve()
        assert [touch.never for touch in resolution.touches if touch.never] == []
        return self.tool.act(self.args, resolution, replace(self.context, rehearsed=True))


@dataclass
class Seat:
    workspace: Path
    data_folder: Path
    tool: Shell = TOOL
    overrides: dict = field(default_factory=dict)

    @classmethod
    def under(cls, folder):
        (folder / "workspace").mkdir()
        return cls(folder / "workspace", folder / "data")

    def context(self, **overrides):
        return make_context(self.workspace, self.data_folder, **{**self.overrides, **overrides})

    def rehearse(self, command, timeout=60, network=(), **overrides):
        args = self.tool.parse({"command": command, "timeout": timeout, "network": list(network)})
        context = self.context(**overrides)
        return Rehearsal(self.tool, args, context, self.tool.rehearse(args, self.tool.resolve(args, context), context))

    def run(self, command, **options):
        """Rehearse a command that must succeed, and apply whatever it changed."""
        rehearsal = self.rehearse(command, **options)
        assert rehearsal["exit_code"] == 0, rehearsal["output"]
        if rehearsal.changes:
            rehearsal.apply()
        return rehearsal

    def look(self, command, **options):
        """The output of a command that must change nothing."""
        rehearsal = self.rehearse(command, **options)
        assert rehearsal.changes == {}
        assert not rehearsal.context.action_folder.exists()
        return rehearsal["output"]

    def directly(self, command, check=True):
        """What the operator would get in a terminal."""
        variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.data_folder), "LANG": "C.UTF-8"}
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "Operator", f"GIT_{role}_EMAIL": "operator@example.com"}
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.workspace, env=variables, capture_output=True, text=True, umask=0o022
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def commit(self, setup):
        self.directly(f"git init -qb main && {setup} && git add -A && git commit -qm first")


def tree(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(root))] = stat.filemode(path.lstat().st_mode), content
    return found


def processes_with(word):
    found = []
    for report in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in report.read_bytes():
                found.append(int(report.parent.name))
        except OSError:
            continue
    return found


def as_every_user(test):
    """Runs a test that takes a `seat`. Under root it then runs again as an ordinary user, in a child process.

    The first run has by then imported everything, which matters where Python itself lies in root's home folder.
    """

    def run(tmp_path):
        test(Seat.under(tmp_path))
        if os.getuid() == 0:
            with tempfile.TemporaryDirectory() as folder:
                os.chown(folder, ORDINARY_USER, ORDINARY_USER)
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    child = os.fork()
                if child == 0:
                    os._exit(_as_ordinary_user(test, Path(folder)))
                assert os.waitpid(child, 0)[1] == 0, "It failed as an ordinary user: see the captured stderr."

    return run


def _as_ordinary_user(test, folder):
    try:
        os.setgroups([])
        os.setgid(ORDINARY_USER)
        os.setuid(ORDINARY_USER)
        os.chdir(folder)
        os.environ["HOME"] = str(folder / "home")
        if not os.access(sys.executable, os.X_OK):
            sys.executable = "/usr/bin/python3"
        test(Seat.under(folder))
    except BaseException as error:
        # Source lines are left out, as reading them could need an import.
        frames = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
        os.write(2, "\n".join([*frames, f"{type(error).__name__}: {error}"]).encode(errors="replace"))
        return 1
    return 0
