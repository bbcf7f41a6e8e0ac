"""Plans what a landing does to each repository of the workspace: its own, its submodules, and others inside it.

No commit lands that names a commit of a checked-out submodule, or a Git LFS object of the draft, without that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from agents.confine.draft import blobs, branching, checkout, departures, history, lfs
from agents.confine.draft.base import Base
from agents.confine.draft.branching import Authorship
from agents.confine.draft.checkout import Advance
from agents.confine.draft.commits import Heads
from agents.confine.draft.departures import Departure
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import SUBMODULE, Blob, Edit
from agents.confine.draft.plumbing import Plumbing, lines
from agents.confine.draft.replay import Replayer
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.draft.walking import tree_of
from agents.confine.git_layout import is_object_id
from agents.confine.journal import Stored
from agents.errors import Conflict


@dataclass
class Planner:
    store: Store
    current: Base
    revision: Revision
    # The edits of every commit that lands.
    edits: list[Edit]
    # Gives the target's repository at a tree, and a scratch repository with its objects and the draft's.
    opened: Callable[[str], tuple[GitFolder, Plumbing]]
    # By tree, inner ones first.
    advances: dict[str, Advance] = field(default_factory=dict)
    conflicts: set[str] = field(default_factory=set)
    # With what the operator has staged. It may repeat the others.
    staged_conflicts: set[str] = field(default_factory=set)

    def onto_checkouts(self) -> None:
        for tree, heads in sorted(self.revision.heads.items(), reverse=True):
            target, git = self.opened(tree)
            replayer = replayer_for(git, self.store, self.current, tree)
            if self._is_other_release(git, tree, heads, target):
                # As `git submodule update` does, so that the submodule's branch keeps its commits.
                ref, commit = f"{target.worktree}HEAD", heads.head
            else:
                ref, commit = checkout.checked_out(target), replayer.rebase(*heads, target.head)
            self.conflicts.update(tree + path for path in replayer.conflicts)
            staged = checkout.staging(replayer, target, commit, self._was_given)
            self.advances[tree] = Advance(git, target, ref, commit, staged, self._large_files(tree))
            self.staged_conflicts.update(tree + path for path in replayer.conflicts)

    def onto_branch(self, branch: str, by: Authorship, gone: list[Departure]) -> None:
        """Each repository with changes gets the branch. That of a submodule is recorded in the one around it."""
        origin, revision = self.store.origin, departures.without_moved_files(self.revision, gone)
        waiting = {tree for tree in revision.changed_trees(origin.inner) if not departures.holds(gone, tree)}
        links: dict[str, str] = {}
        while waiting:
            waiting.remove(tree := max(waiting))
            target, git = self.opened(tree)
            if (ref := branching.ref_named(git, branch)) in target.refs:
                where = f" in {tree.rstrip('/')}" if tree else ""
                raise Conflict("branch_exists", f"The branch {branch} exists already{where}. Choose another name.")
            rest = branching.Rest(self.store, revision, tree, links)
            commit = rest.commit(git, by, target)
            self.advances[tree] = Advance(git, target, ref, commit, {}, self._large_files(tree) | rest.large_files)
            if origin.is_submodule(tree):
                links[tree.rstrip("/")] = commit
                waiting.add(tree_of(tree.rstrip("/"), origin.inner))

    def dangling(self, submodule_at: Callable[[str], GitFolder | None]) -> Iterator[str]:
        """The checked-out submodules for which the landed commits would record one that nothing there leads to."""
        if not any(edit.new and edit.new.mode == SUBMODULE for edit in self.edits):
            return
        for tree, advance in self.advances.items():
            start = self.current.heads[tree] if advance.is_new_branch else advance.target.head
            for edit in history.difference(advance.git, start, advance.commit):
                inner = f"{tree}{edit.path}/"
                if edit.new and edit.new.mode == SUBMODULE and (target := submodule_at(inner)):
                    moved = self.advances.get(inner)
                    git = moved.git if moved else self.opened(inner)[1]
                    tips = [target.head, *target.refs.values(), moved.commit if moved else ""]
                    if not _is_kept(git, edit.new.name, tips):
                        yield inner.rstrip("/")

    def _was_given(self, staged: Blob) -> bool:
        """Whether it was staged before the draft was made. The agent has then worked on the file that followed it."""
        return staged.mode != SUBMODULE and bool(self.store.git.sizes([staged.name]))

    def _is_other_release(self, git: Plumbing, tree: str, heads: Heads, target: GitFolder) -> bool:
        """Whether the agent has checked out a commit of a submodule that does not build on the one that it had."""
        if not self.store.origin.is_submodule(tree) or git.is_ancestor(*heads):
            return False
        if target.head not in heads:
            self.conflicts.add(tree.rstrip("/"))
        return True

    def _large_files(self, tree: str) -> dict[lfs.Pointer, Stored]:
        return lfs.objects(self.store, (edit for edit in self.edits if edit.path.startswith(tree)), tree)


def replayer_for(git: Plumbing, store: Store, current: Base, tree: str) -> Replayer:
    return Replayer(git, lambda path: blobs.read(store.blobs, current.version(tree + path)))


def _is_kept(git: Plumbing, commit: str, tips: list[str]) -> bool:
    wanted = lines([commit, *(f"^{tip}" for tip in tips if is_object_id(tip))])
    return bool(git.sizes([commit])) and not git.run("rev-list", "-1", "--ignore-missing", "--stdin", given=wanted)
