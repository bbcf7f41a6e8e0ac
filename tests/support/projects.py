"""A small project with drafts of it, for testing how drafts are stored and landed without a console."""

import os
import subprocess
from itertools import count

from agents.confine.draft import landing, revisions, update
from agents.confine.draft.creation import create
from agents.confine.draft.landing import Target, Way
from agents.confine.draft.snapshot import Sight

LINES = "".join(f"line {number}\n" for number in range(1, 31))
FILES = {"a.txt": LINES, "b.txt": LINES, "src/c.txt": "c\n", ".gitignore": "*.log\n.env\nnode_modules/\ndist/\n"}
IDENTITY = {f"GIT_{role}_{part}": "person" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
SUBMODULE = "git -c protocol.file.allow=always submodule -q"


def sh(folder, line, **variables):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, **IDENTITY, **variables}
    done = subprocess.run(["bash", "-ec", line], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip()


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


class Project:
    def __init__(self, folder, *, git=True):
        self.folder, self.workspace, self._numbers = folder, folder / "project", count()
        write(self.workspace, FILES)
        if git:
            self.sh("git init -qb main; git add -A; git commit -qm first")

    def sh(self, line):
        return sh(self.workspace, line)

    def state(self):
        return self.sh("git fsck --no-dangling --strict; git log --format=%H --all; git status -sb; git diff HEAD")

    def draft(self, sight=None, parent=None):
        folder = self.folder / "drafts" / f"draft{next(self._numbers)}"
        return Drafted(self, create(folder, self.workspace, sight or Sight(), parent=parent and parent.store), parent)

    def action_folder(self):
        return self.folder / "actions" / str(next(self._numbers))


class Drafted:
    def __init__(self, project, store, parent):
        self.project, self.store = project, store
        self.target = Target(parent.store.upper, parent.store) if parent else Target(project.workspace)

    def sh(self, line):
        """Outside a sandbox no layer is mounted, so git is told where its objects are."""
        store = self.store
        lenders = ":".join(str(folder) for tree in store.origin.heads for folder in store.shared_objects_in(tree))
        return sh(self.store.upper, line, GIT_ALTERNATE_OBJECT_DIRECTORIES=lenders)

    def freeze(self):
        return revisions.freeze(self.store)

    def changed(self):
        return list(self.freeze().revision.files)

    def conflicts(self):
        with landing.planned(self.store, self.freeze().revision, self.target, Way()) as plan:
            return plan.conflicts

    def land(self, revision=None, **way):
        """Returns the action's folder."""
        folder = self.project.action_folder()
        with landing.planned(self.store, revision or self.freeze().revision, self.target, Way(**way)) as plan:
            landing.require_possible(plan)
            landing.carry_out(plan, folder)
        return folder

    def update(self):
        return update.update(Target(self.store.upper, self.store), self.target, Sight())
