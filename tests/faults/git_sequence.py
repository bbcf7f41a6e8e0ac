"""One seeded sequence of agent commands, operator git commands, approvals and undos on a fresh repository.

The repository is observed only through git itself. An approval or an undo may change an item (a ref, a HEAD, a staged
path, a file, the stashes) only if nobody has changed it since the command saw it or left it.
"""

import random
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from agents.confine import changes
from agents.errors import Conflict, Failed

STEPS = 7
# {n} is new each time. The other names are drawn from a few, so that the two sides meet.
EITHER = (
    *["echo {n} > {file} && git add -A && git commit -qm {n}"] * 3,
    *("git commit -q --allow-empty -m {n}", "git commit -q --amend --allow-empty -m {n}"),
    *("echo {n} > {file}", "echo {n} > {file} && git add {file}", "echo same > {file} && git commit -qam {n}"),
    *("git checkout -q {branch}", "git checkout -qb {branch}", "git checkout -q --detach"),
    *("git branch {branch}", "git branch -D {branch}", "git branch -f {branch}", "git branch -m {branch}"),
    *("git tag v1", "git tag -fa v1 -m {n}", "git tag -d v0", "git reset -q --hard HEAD~", "git merge -q --no-edit f"),
    *("echo {n} > {file} && git stash -qu", "git stash pop -q", "git stash drop -q", "git rebase -q f"),
)
AGENT = (
    *EITHER,
    *["git fetch -q . +$(git commit-tree -p HEAD -m {n} HEAD^{{tree}}):refs/remotes/origin/main"] * 2,
    *(
        "git branch {branch} {dangling}",
        "git gc -q --prune=now && git tag {n}",
        "git pack-refs --all && git branch -D f",
    ),
)
OPERATOR = (
    *EITHER,
    *(
        "git tag {n}",
        "git branch {n}",
        "git merge -q --no-edit origin/main",
        "git push -qf origin HEAD:refs/heads/main",
    ),
    # Git's own prune leaves a commit graph that names the pruned commits, and fsck would complain of that.
    'git prune && rm -f "$(git rev-parse --git-path objects/info/commit-graph)"',
    *("git reflog expire --expire=now --all && git gc -q --prune=now", "git tag v1; git gc -q"),
    *("git worktree add -q ../other {branch}", "git -C ../other commit -q --allow-empty -m {n}"),
)
# These change no meaning, so they must never be the reason for a refusal.
HARMLESS = (
    *["touch -c -d @1000000000 a b && git status --short"] * 2,
    *("git gc -q", "git pack-refs --all", "git commit-graph write --reachable", "git update-index --index-version 4"),
)
FILES, BRANCHES = ("a", "b", "c"), ("main", "f", "f", "g", "g/h")
OBSERVE = r"""
git for-each-ref --format='%(refname) %(objectname)'
git ls-files --format='staged:%(path):%(stage) %(objectname)'
echo stashes $(git rev-list -g refs/stash --)
echo HEAD $(git symbolic-ref -q HEAD || git rev-parse HEAD)
[ -d ../other ] && echo other $(git -C ../other symbolic-ref -q HEAD)
for file in a b c; do [ -f $file ] && echo file:$file $(<$file); done
"""
EXAMINE = """
git fsck --no-dangling 2>&1 || echo fsck failed
git rev-parse -q --verify HEAD >/dev/null || echo HEAD leads nowhere
[ -d ../other ] && ! git -C ../other rev-parse -q --verify HEAD >/dev/null && echo the other HEAD leads nowhere
find "$(git rev-parse --git-common-dir)" -name '*.lock' -o -name '.seatwarden*'
"""
OBJECTS = "git cat-file --batch-all-objects --batch-check='%(objectname) %(objecttype)'"


@dataclass
class Card:
    # A rehearsal or a draft, the commands behind it, and the folder of the action that applies it.
    work: object
    command: str
    folder: Path
    seen: dict
    # The count of meaningful changes when it was last known to fit.
    fits_at: int
    # Once it is applied: the items before and after, and the commits that it added.
    before: dict = None
    after: dict = None
    commits: frozenset = frozenset()


class Sequence:
    def __init__(self, seat, seed, environment, dangling):
        self.seat, self.environment, self.dangling = seat, environment, dangling
        self.choices, self.figures, self.story = random.Random(seed), Counter(), []
        self.waiting, self.applied, self.changes = [], [], 0

    def run(self):
        """Raises AssertionError at the first fault."""
        self.agent()
        for _ in range(STEPS - 1):
            steps = [self.operator] * 3 + [self.harmless] * 2 + [self.agent] * (1 if self.waiting else 2)
            steps += [self.approve] * 4 * bool(self.waiting) + [self.undo] * bool(self.applied)
            self.choices.choice(steps)()
        if self.applied:
            self.undo_run()
        self._examine()

    def agent(self):
        rehearsal = self.seat.rehearse(self._tell("agent", AGENT))
        if rehearsal.changes:
            folder = rehearsal.context.action_folder
            self.waiting.append(Card(rehearsal, rehearsal.args.command, folder, self._observe(), self.changes))

    def operator(self):
        self._shell(self._tell("operator", OPERATOR))
        self.changes += 1

    def harmless(self):
        self._shell(self._tell("operator", HARMLESS))

    def approve(self):
        card = self.waiting.pop(self.choices.randrange(len(self.waiting)))
        done, card.before, card.after, new = self._attempt("approval", [card], card.work.apply)
        if done:
            self._require_unchanged(card.seen, card.before, card.after)
            card.commits, card.fits_at = {line.split()[0] for line in new if line.endswith("commit")}, self.changes
            self.applied.append(card)

    def undo(self):
        self._undo("undo", [self.choices.choice(self.applied)])

    def undo_run(self):
        self._undo("run undo" if len(self.applied) > 1 else "undo", self.applied[::-1])

    def _undo(self, kind, cards):
        folders = [card.folder for card in cards]
        done, expected, after, _ = self._attempt(kind, cards, lambda: changes.undo_all(folders))
        if not done:
            return
        for card in cards:
            restored = expected | {item: card.before.get(item) for item in differences(card.before, card.after)}
            self._require_unchanged(card.after, expected, restored)
            expected = restored
            self.applied.remove(card)
        assert not differences(expected, after), f"not restored: {differences(expected, after)}"
        in_use = set(self._shell("git rev-list --all").split())
        assert not any(card.commits & in_use for card in cards), "a ref was moved from under later work"

    def _attempt(self, kind, cards, act):
        """Whether it was done, the items before and after, and the new objects."""
        self.story.append(f"{kind}: {'; '.join(card.command for card in cards)}")
        before, objects, refusal = self._observe(), set(self._shell(OBJECTS).splitlines()), None
        try:
            act()
        except (Failed, Conflict) as problem:
            refusal = problem
            self.story.append(f"  refused: {problem}")
        after, now = self._observe(), set(self._shell(OBJECTS).splitlines())
        self.figures[f"{kind}s {'refused' if refusal else 'done'}"] += 1
        assert objects <= now, "an object was removed"
        if refusal:
            assert after == before, f"refused, yet changed: {differences(before, after)}"
            assert len(cards) > 1 or cards[0].fits_at != self.changes, "refused, though no meaning had changed"
        else:
            self.changes += 1
            self._examine()
        return not refusal, before, after, now - objects

    def _require_unchanged(self, known, before, after):
        changed = differences(before, after)
        # A commit or a staged path is meant for one branch, as it then was.
        if any(item.startswith("staged:") or item in (known["HEAD"], before["HEAD"]) for item in changed):
            changed |= {"HEAD", known["HEAD"]}
        if before.get("other") in changed:
            changed.add("other")
        assert not (lost := changed & differences(known, before)), f"the operator's change was lost: {lost}"

    def _examine(self):
        complaints = [line for line in self._shell(EXAMINE).splitlines() if not line.startswith(("Checking", "Verif"))]
        assert not complaints, complaints

    def _observe(self):
        return {item: value for item, _, value in (line.partition(" ") for line in self._shell(OBSERVE).splitlines())}

    def _tell(self, who, commands):
        names = {"file": self.choices.choice(FILES), "branch": self.choices.choice(BRANCHES)}
        command = self.choices.choice(commands).format(n=f"n{len(self.story)}", dangling=self.dangling, **names)
        self.story.append(f"{who}: {command}")
        self.figures[f"{who} commands"] += 1
        return command

    def _shell(self, command):
        return shell(command, self.seat.workspace, self.environment).stdout


def shell(command, folder, environment):
    return subprocess.run(
        ["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def differences(one, other):
    return {item for item in one.keys() | other.keys() if one.get(item) != other.get(item)}
