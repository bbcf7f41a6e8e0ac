"""One seeded sequence in which the agent works in drafts, and the operator uses git, lands them and undoes that.

A landing may move only the branch that is checked out, and only forwards, or make a new one. It may change no file
that the operator has changed since the draft was made, and nothing that they have staged.
"""

from dataclasses import dataclass
from pathlib import Path

from agents.confine.draft import creation, landing, revisions
from agents.confine.draft.landing import Target, Way
from agents.confine.draft.revisions import Revision
from agents.confine.draft.snapshot import Sight
from agents.confine.draft.store import Store
from tests.faults.git_sequence import AGENT, FILES, Card, Sequence, differences, shell

WRITING = ("echo {n} > {file} && git add -A && git commit -qm {n}", "echo {n} > {file}", "git rm -q {file}")
READ_FILES = f"for file in {' '.join(FILES)}; do [ -f $file ] && echo file:$file $(<$file); done"
TIP = "git rev-parse HEAD"


@dataclass
class Work:
    store: Store
    revision: Revision
    # The draft's files, as the sequence observes the workspace's.
    files: dict


class DraftSequence(Sequence):
    def agent(self):
        # The operator may have left a merge unfinished, and the draft then starts with its markers.
        seen, folder = self._observe(), self._ground / "drafts" / str(len(self.story))
        store = creation.create(folder, self.seat.workspace, Sight())
        # No layer is mounted outside a sandbox, so git is told where the draft's objects are.
        environment = self.environment | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(map(str, store.shared_objects))}
        commands = [self._tell("agent in a new draft", AGENT), self._tell("agent", WRITING)]
        printed = shell(f"({'; '.join(commands)}) >&2; {READ_FILES}", store.upper, environment).stdout
        files = {item: value for item, _, value in (line.partition(" ") for line in printed.splitlines())}
        if not (revision := revisions.freeze(store).revision).is_empty:
            work, actions = Work(store, revision, files), self._ground / "actions"
            self.waiting.append(Card(work, "; ".join(commands), actions / folder.name, seen, fits_at=None))

    def approve(self):
        card = self.waiting.pop(self.choices.randrange(len(self.waiting)))
        work, tip = card.work, self._shell(TIP).strip()
        chosen = [Way(paths=list(work.revision.files)[:1])] if work.revision.files else []
        way = self.choices.choice([Way(), Way(), Way(), Way(branch=f"landed-{len(self.story)}"), *chosen])
        staged = {f"staged:{path}:0" for path in self._shell("git diff --cached --name-only --no-renames").split()}
        self.story.append(f"with the paths {way.paths} and the branch {way.branch!r}:")

        done, card.before, card.after, new = self._attempt("landing", [card], lambda: self._land(card, way))

        if not done:
            return
        changed = differences(card.before, card.after)
        files = {item for item in changed if item.startswith("file:")}
        rest = {item for item in changed - files if not item.startswith("staged:")}
        if way.branch:
            assert changed == {f"refs/heads/{way.branch}"}, f"a landing as a branch changed {changed}"
        else:
            moving = card.before["HEAD"] if card.before["HEAD"].startswith("refs/") else "HEAD"
            assert rest <= {moving}, f"a landing changed {rest}"
            assert not self._shell(f"git rev-list {tip} --not HEAD"), "a commit of the operator's was dropped"
            assert not (lost := files & differences(card.seen, card.before) | changed & staged), f"lost: {lost}"
            wanted = [f"file:{path}" for path in way.paths or work.revision.files]
            assert all(card.after.get(item) == work.files.get(item) for item in wanted), "the draft's change was lost"
        card.commits, card.fits_at = {line.split()[0] for line in new if line.endswith("commit")}, self.changes
        self.applied.append(card)

    def _land(self, card, way):
        with landing.planned(card.work.store, card.work.revision, Target(self.seat.workspace), way) as plan:
            landing.require_possible(plan)
            landing.carry_out(plan, card.folder)

    @property
    def _ground(self) -> Path:
        return self.seat.workspace.with_name("data")
