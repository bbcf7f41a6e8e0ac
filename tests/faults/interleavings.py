"""`python -m tests.faults.interleavings`: an agent and an operator share a git repository, in random orders.

Commands run in the real sandbox, and are applied and undone by the code that the console calls. With `--drafts` they
run in drafts, which are landed. After each approval, landing and undo `git fsck` is clean, and nothing of the
operator's is lost. It ends by printing the figures as JSON.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from agents.confine.reach import Reach
from agents.confine.sandbox.stage import remove_tree
from tests.faults.draft_sequence import DraftSequence
from tests.faults.git_sequence import Sequence, shell
from tests.support.shells import Seat

HISTORY = """
git init -q --template= --bare {options} ../remote.git && git init -q --template= -b main {options} .
git remote add origin ../remote.git
git config user.name Someone && git config user.email someone@example.com
echo 0 > a && echo 0 > b && git add -A && git commit -qm first && git tag -a v0 -m v0
git checkout -qb f && echo f > b && git commit -qam side && git checkout -q main
echo 1 > a && git commit -qam second && echo stashed > b && git stash -q
{finish}
echo same | git hash-object -w --stdin >/dev/null
git commit-tree -p HEAD -m dangling HEAD^{{tree}}
"""
LINKED = "git checkout -q --detach && mv ../workspace ../main && git worktree add -q ../workspace main"
# Each is the options of `git init`, and a last command.
LAYOUTS = {
    "loose": ("", ""),
    "packed": ("", "git gc -q"),
    "split index": ("", "git config core.splitIndex true && git update-index --split-index"),
    "sha256": ("--object-format=sha256", ""),
    "linked worktree": ("", LINKED),
}
REFTABLE_LAYOUTS = {
    "reftable": ("--ref-format=reftable", ""),
    "linked reftable": ("--ref-format=reftable --object-format=sha256", LINKED),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="of the first sequence; each next one adds 1")
    parser.add_argument("--toolchain", type=Path, help="a folder whose bin has git 2.45 or later; adds reftables")
    parser.add_argument("--drafts", action="store_true", help="the agent works in drafts")
    options = parser.parse_args()
    layouts = list((LAYOUTS | REFTABLE_LAYOUTS if options.toolchain else LAYOUTS).items())
    total = Counter(findings=0)
    with tempfile.TemporaryDirectory(prefix="seatwarden-git-") as name:
        ground = Ground(Path(name).resolve(), options.toolchain)
        for seed in range(options.seed, options.seed + options.sequences):
            layout, recipe = layouts[seed % len(layouts)]
            sequence = ground.fresh(DraftSequence if options.drafts else Sequence, layout, recipe, seed)
            try:
                sequence.run()
            except AssertionError as finding:
                print(f"With seed {seed} ({layout}):", *sequence.story, finding, sep="\n  ", file=sys.stderr)
                total["findings"] += 1
            total.update(sequence.figures, sequences=1)
    print(json.dumps({**total, "CPU seconds": round(sum(os.times()[:4]))}, sort_keys=True))
    return min(total["findings"], 1)


class Ground:
    """Each layout is built once and then copied, always to the same path, since a worktree's links are absolute."""

    def __init__(self, folder, toolchain):
        self.folder, self.place, self.dangling = folder, folder / "place", {}
        self.toolchains = (str(toolchain.resolve()),) if toolchain else ()
        programs = ":".join([*(f"{each}/bin" for each in self.toolchains), "/usr/local/bin:/usr/bin:/bin"])
        self.environment = {"PATH": programs, "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"}

    def fresh(self, kind, layout, recipe, seed):
        remove_tree(self.place)
        workspace = self.place / "workspace"
        if layout in self.dangling:
            shutil.copytree(self.folder / layout, self.place)
        else:
            workspace.mkdir(parents=True)
            built = shell("set -e" + HISTORY.format(options=recipe[0], finish=recipe[1]), workspace, self.environment)
            assert built.returncode == 0, built.stderr
            self.dangling[layout] = built.stdout.strip()
            shutil.copytree(self.place, self.folder / layout)
        git_folder = str(self.place / "main/.git") if recipe[1] == LINKED else ""
        seat = Seat(workspace, self.place / "data")
        seat.overrides = {"reach": Reach(toolchains=self.toolchains, git_folder=git_folder)}
        return kind(seat, seed, self.environment, self.dangling[layout])


if __name__ == "__main__":
    sys.exit(main())
