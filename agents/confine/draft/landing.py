"""Plans and carries out the landing of a revision: as it is, as chosen files, or as a new branch.

Planning writes nothing outside the draft's folder. A plan is applied as one change set, which is journalled, applies
whole or not at all, and can be undone.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agents.confine import changes, journal
from agents.confine.draft import base, blobs, branching, checkout, history, revisions
from agents.confine.draft.branching import Authorship
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import Commit, Edit
from agents.confine.draft.merging import gains_markers, merge_files
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.replay import Replayer
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.draft.walking import lies_in, parents
from agents.confine.git_updates import Update
from agents.confine.journal import Change
from agents.confine.paths import printable
from agents.confine.projection import Stale
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Conflict, Invalid

OTHER_WAYS = "Land chosen files instead, or save the work with `seatwarden draft export --patch FILE`."
_APPLYING = "applying"


@dataclass(frozen=True)
class Target:
    """The folder that a draft lands in: its workspace, or the files of the draft that it was copied from."""

    root: Path
    draft: Store | None = None

    def git_folder(self) -> GitFolder | None:
        return GitFolder.of(self.root, is_draft=bool(self.draft))


@dataclass(frozen=True)
class Way:
    """With neither paths nor a branch, the revision lands as it is."""

    paths: Collection[str] | None = None
    branch: str = ""
    by: Authorship = field(default_factory=Authorship)


@dataclass
class Plan:
    store: Store
    target: Target
    # A scratch repository with the objects of both sides.
    git: Plumbing
    # What lands of the revision.
    revision: Revision
    commits: list[Commit] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    # To the working tree.
    changes: list[Change] = field(default_factory=list)
    # The target's repository, the ref that moves there, its new commit, and the index entries that follow it.
    repository: GitFolder | None = None
    ref: str = ""
    commit: str = ""
    staged: checkout.Staging = field(default_factory=dict)
    is_branch: bool = False

    def edits(self) -> list[Edit]:
        """Those of every commit that lands, and their sum, which differs where history was rewritten or merged."""
        total = history.total(self.store.git, self.revision.base_head, self.revision.head)
        return list(dict.fromkeys([*(edit for commit in self.commits for edit in commit.edits), *total]))


@contextmanager
def planned(store: Store, revision: Revision, target: Target, way: Way) -> Iterator[Plan]:
    """The caller holds the draft's lock if it will carry the plan out. Raises `Conflict` if there can be none."""
    if not target.root.is_dir():
        raise workspace_gone(store)
    current = base.load(store)
    revision = revisions.still_to_land(revision if way.paths is None else _chosen(revision, way.paths), current)
    has_commits = revision.head != revision.base_head
    repository = _repository(store, target) if has_commits or way.branch else None
    with scratch(store, repository, target.draft) as git:
        plan = Plan(
            store,
            target,
            git,
            revision,
            history.commits(store.git, revision.head, revision.base_head),
            repository=repository,
        )
        conflicts = {path for path, pair in revision.files.items() if gains_markers(store.blobs, pair)}
        if repository and way.branch:
            plan.ref, plan.is_branch = branching.ref_named(git, way.branch), True
            if plan.ref in repository.refs:
                raise Conflict("branch_exists", f"The branch {way.branch} exists already. Choose another name.")
            plan.commit = branching.commit_rest(git, store, revision, way.by, repository)
        else:
            merge = merge_files(git, store.blobs, target.root, revision.files)
            plan.changes = merge.changes
            conflicts.update(merge.conflicts)
        if repository and not way.branch:
            replayer = Replayer(git, lambda path: blobs.read(store.blobs, current.version(path)))
            plan.ref = checkout.checked_out(repository)
            plan.commit = replayer.rebase(revision.base_head, revision.head, repository.head)
            plan.staged = checkout.staging(replayer, repository, plan.commit)
            conflicts |= replayer.conflicts
        plan.conflicts = sorted(conflicts)
        yield plan


def require_possible(plan: Plan) -> None:
    if plan.conflicts:
        names = ", ".join(map(printable, plan.conflicts[:10])) + (", …" if len(plan.conflicts) > 10 else "")
        advice = (
            "`seatwarden draft send-back --update` hands it to the agent. Other files can land by themselves, or all "
            "as a branch."
        )
        raise Conflict("conflict", f"The draft conflicts with the workspace in {names}, so nothing landed. {advice}")
    if plan.revision.is_empty or (plan.is_branch and not plan.commit):
        raise Conflict("nothing_to_land", "That review shows nothing that has not landed. Review the draft again.")
    if plan.repository and not plan.is_branch and checkout.is_busy(plan.repository):
        advice = "Finish it first, or land the draft as a branch."
        raise Conflict("git_busy", f"A merge, rebase or bisection is under way in the workspace. {advice}")


def carry_out(plan: Plan, action_folder: Path) -> None:
    """Raises `Failed` or `Conflict` having changed nothing, or `Uncertain` with a journal to be recovered."""
    steps: list[Change] = []
    updates: list[Update] = []
    if plan.repository and (plan.is_branch or plan.commit != plan.repository.head):
        try:
            steps, updates = checkout.move(
                plan.git, plan.repository, plan.ref, plan.commit, plan.staged, "land a draft"
            )
        except Stale as error:
            raise Conflict("git_refused", f"{error.strerror}, so nothing landed.") from error
    if not plan.is_branch:
        revision = plan.revision
        files = {path: pair.after for path, pair in revision.files.items()}
        head = None if revision.head == revision.base_head else revision.head
        steps.append(base.add_step(plan.store, files, head, is_landing=True))
    if plan.target.draft:
        apply_in_draft(plan.target.draft, [*plan.changes, *steps])
    else:
        changes.apply(action_folder, [*plan.changes, *steps], updates)


def apply_in_draft(store: Store, steps: list[Change]) -> None:
    """Change the files of this draft. The journal is kept only for `recover`, so nothing here can be undone."""
    folder = store.folder / _APPLYING
    remove_tree(folder)
    try:
        changes.apply(folder, steps, ())
    except Exception:
        remove_tree(folder)
        raise
    remove_tree(folder)


def recover(store: Store) -> None:
    """Finish or take back what a crash left of `apply_in_draft`. The draft must have no sandbox."""
    folder = store.folder / _APPLYING
    if journal.phase(folder):
        journal.move_held_roots(folder, store.upper)
        changes.recover(folder)
        remove_tree(folder)


@contextmanager
def scratch(store: Store, repository: GitFolder | None, owner: Store | None = None) -> Iterator[Plumbing]:
    """A repository with the draft's objects and those of another, which may be that of the draft `owner`."""
    lenders, shallow = [], b""
    try:
        if repository and owner:
            history.fetch(owner, repository.head, base.load(owner).head)
            lenders = [owner.git.objects]
        elif repository:
            lenders, shallow = repository.object_folders, repository.repository.read("shallow") or b""
        with store.git.scratch(lenders, shallow) as git:
            yield git
    except OSError as error:
        advice = "Check the permissions, and the free space in the data folder."
        raise Conflict("file_error", f"A file could not be used ({error.strerror}). {advice}") from error


def workspace_gone(store: Store) -> Conflict:
    advice = "Put it back, or save the work with `seatwarden draft export --patch FILE` or `--bundle FILE`."
    return Conflict("workspace_gone", f"The workspace {store.workspace} has been moved or deleted. {advice}")


def _repository(store: Store, target: Target) -> GitFolder:
    repository = target.git_folder()
    if not (repository and store.origin.has_git and repository.object_format == store.origin.object_format):
        raise Conflict("no_repository", f"The workspace and the draft share no git repository. {OTHER_WAYS}")
    return repository


def _chosen(revision: Revision, names: Collection[str]) -> Revision:
    """A folder's name chooses all that changed in it. The commits stay in the draft."""
    wanted = {name.rstrip("/") for name in names}
    files = {path: pair for path, pair in revision.files.items() if lies_in(printable(path), wanted)}
    found = {each for path in map(printable, files) for each in (path, *parents(path))}
    if unknown := sorted(wanted - found):
        raise Invalid(
            "bad_paths", f"paths: that review shows no change to {unknown[0][:200]}. Name files that it lists."
        )
    return Revision(files, revision.base_head, revision.base_head)
