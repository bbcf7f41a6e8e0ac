"""Plans and carries out the landing of a revision: as it is, as chosen files, or as a new branch.

Planning writes nothing outside the draft's folder. A plan is applied as one change set, which is journalled, applies
whole or not at all, and can be undone.
"""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path

from agents.confine import changes, journal
from agents.confine.draft import base, blobs, checkout, commits, departures, history, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.branching import Authorship
from agents.confine.draft.checkout import Advance
from agents.confine.draft.departures import Departure
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import SUBMODULE, Commit, Edit
from agents.confine.draft.merging import gains_markers, merge_files
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.repositories import Planner
from agents.confine.draft.revisions import MAX_REVISION_BYTES, Revision
from agents.confine.draft.store import Store
from agents.confine.draft.walking import lies_in, parents
from agents.confine.entries import Entry, Type
from agents.confine.git_updates import Update
from agents.confine.gitdb.ref_writing import missing_folders
from agents.confine.journal import Change
from agents.confine.paths import printable
from agents.confine.projection import Blocked, Projection, Stale
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Conflict, Invalid

OTHER_WAYS = "Land chosen files instead, or save the work with `seatwarden draft export --patch FILE`."
_APPLYING = "applying"


@dataclass(frozen=True)
class Target:
    """The folder that a draft lands in: its workspace, or the files of the draft that it was copied from."""

    root: Path
    draft: Store | None = None

    def git_folder(self, tree: str = "") -> GitFolder | None:
        return GitFolder.of(self.root, tree, is_draft=bool(self.draft))


@dataclass(frozen=True)
class Way:
    """With neither paths nor a branch, the revision lands as it is."""

    paths: Collection[str] | None = None
    branch: str = ""
    by: Authorship = field(default_factory=Authorship)


class Cause(StrEnum):
    """What a plan's conflicts are with. An update of the draft helps only with the first."""

    WORKSPACE = "workspace"
    MARKERS = "markers"
    STAGED = "staged"


# What to say before the paths, and after them.
CONFLICTS = {
    Cause.WORKSPACE: ("The draft conflicts with the workspace in", "The other files can land by themselves."),
    Cause.MARKERS: (
        "The draft's files or commits still have conflict markers in",
        "The agent has to take them out. The other files can land by themselves.",
    ),
    Cause.STAGED: (
        "The draft conflicts with what you have staged in",
        "Commit or unstage that, or land the draft as a branch.",
    ),
}


@dataclass
class Plan:
    store: Store
    target: Target
    # What lands of the revision.
    revision: Revision
    commits: list[Commit]
    # Those of every commit that lands, and their sum.
    edits: list[Edit]
    is_branch: bool
    conflicts: list[str] = field(default_factory=list)
    cause: Cause = Cause.WORKSPACE
    # To the working tree.
    changes: list[Change] = field(default_factory=list)
    # For each of the target's repositories in which a ref moves, by the prefix of its working tree.
    advances: dict[str, Advance] = field(default_factory=dict)
    # The submodules for which the commits record one that does not land.
    dangling: list[str] = field(default_factory=list)
    departures: list[Departure] = field(default_factory=list)


@contextmanager
def planned(store: Store, revision: Revision, target: Target, way: Way) -> Iterator[Plan]:
    """The caller holds the draft's lock if it will carry the plan out. Raises `Conflict` if there can be none."""
    if not target.root.is_dir():
        raise workspace_gone(store)
    current = base.load(store)
    revision = revisions.still_to_land(revision if way.paths is None else _chosen(revision, way.paths), current)
    listed = commits.listed(store, revision.heads)
    edits = [*(edit for commit in listed for edit in commit.edits), *commits.total(store, revision.heads)]
    plan = Plan(store, target, revision, listed, list(dict.fromkeys(edits)), bool(way.branch))
    with ExitStack() as scratches:

        @cache
        def opened(tree: str) -> tuple[GitFolder, Plumbing]:
            repository = _repository(store, target, tree)
            return repository, scratches.enter_context(scratch(store, repository, target.draft, tree))

        planner = Planner(store, current, revision, plan.edits, opened)
        # It also explains the errors in using a file.
        git = scratches.enter_context(scratch(store, None))
        plan.departures = departures.find(store, current, revision)
        if way.branch:
            planner.onto_branch(way.branch, way.by, plan.departures)
        else:
            merge = merge_files(git, store.blobs, target.root, revision.files)
            planner.conflicts.update(merge.conflicts)
            planner.onto_checkouts()
            plan.changes = [*merge.changes, *_submodule_folders(target.root, planner.advances, merge.changes)]
        marked = set(_still_marked(plan, current))
        plan.advances, plan.conflicts = planner.advances, sorted(planner.conflicts | planner.staged_conflicts | marked)
        if not planner.conflicts and (marked or not target.draft):
            plan.cause = Cause.MARKERS if marked else Cause.STAGED
        # What lands in a parent's draft is checked when that one lands.
        plan.dangling = [] if target.draft else list(planner.dangling(target.git_folder))
        yield plan


def _still_marked(plan: Plan, current: Base) -> Iterator[str]:
    """The files that would arrive with the markers of an update, in the working tree or in the last commit."""
    store, packs = plan.store, plan.store.blobs
    for path, (before, after) in plan.revision.files.items():
        if gains_markers(packs, before, blobs.read(packs, after)):
            yield path
    # A branch ends with a commit of the working files.
    total = [] if plan.is_branch else commits.total(store, plan.revision.heads)
    updated = {path: new.name for path, _, new in total if new and new.mode != SUBMODULE and path in current.moved}
    texts = dict(store.git.contents(updated.values()))
    yield from (path for path, name in updated.items() if gains_markers(packs, current.version(path), texts.get(name)))


def require_at_rest(plan: Plan) -> None:
    for tree, advance in plan.advances.items():
        if not plan.is_branch and advance.target.is_busy:
            where, advice = printable(tree[:-1]) or "the workspace", "Finish it first, or land the draft as a branch."
            raise Conflict("git_busy", f"A merge, rebase or bisection is under way in {where}. {advice}")


def _require_checkouts_kept(plan: Plan) -> None:
    if not plan.departures:
        return
    current, total = base.load(plan.store), commits.total(plan.store, plan.revision.heads)
    for each in plan.departures:
        is_checked_out = plan.target.git_folder(f"{each.path}/")
        if is_checked_out or plan.is_branch:
            each.require_unchanged(plan.store, current, plan.revision, total)
        if plan.is_branch:
            each.require_committed(total)
        elif is_checked_out:
            raise each.refusal()


def require_possible(plan: Plan) -> None:
    require_at_rest(plan)
    _require_checkouts_kept(plan)
    if plan.conflicts:
        names = ", ".join(map(printable, plan.conflicts[:10])) + (", …" if len(plan.conflicts) > 10 else "")
        lead, advice = CONFLICTS[plan.cause]
        if plan.cause is Cause.WORKSPACE:
            advice += " `seatwarden draft send-back --update` hands the conflict to the agent."
        raise Conflict("conflict", f"{lead} {names}, so nothing landed. {advice}")
    if plan.revision.is_empty or not all(advance.commit for advance in plan.advances.values()):
        raise Conflict("nothing_to_land", "That review shows nothing that has not landed. Review the draft again.")
    if plan.dangling:
        name = printable(plan.dangling[0])
        raise Conflict(
            "submodule_commit",
            f"The draft's commits record a commit of the submodule {name} that your copy would not have. Fetch it "
            f"there if it is published. Otherwise send the draft back with an update, and have {name} committed again.",
        )
    if sum(each.size for advance in plan.advances.values() for each in advance.large_files) > MAX_REVISION_BYTES:
        raise Conflict("too_large", f"Its Git LFS objects are over {MAX_REVISION_BYTES >> 20:,} MiB. {OTHER_WAYS}")


def carry_out(plan: Plan, action_folder: Path) -> None:
    """Raises `Failed` or `Conflict` having changed nothing, or `Uncertain` with a journal to be recovered."""
    steps: list[Change] = []
    updates: list[Update] = []
    for tree, advance in plan.advances.items():
        if plan.is_branch or advance.commit != advance.target.head:
            try:
                moved = checkout.move(advance, "land a draft", _outside_checkout(plan, tree))
            except Stale as error:
                advice = error.advice if isinstance(error, Blocked) else ""
                raise Conflict("git_refused", f"{error.strerror}, so nothing landed. {advice}".rstrip()) from error
            steps += moved[0]
            updates += moved[1]
    if not plan.is_branch:
        files = {path: pair.after for path, pair in plan.revision.files.items()}
        heads = {tree: pair.head for tree, pair in plan.revision.heads.items()}
        steps.append(base.add_step(plan.store, files, heads, is_landing=True))
    if plan.target.draft:
        apply_in_draft(plan.target.draft, [*plan.changes, *steps])
    else:
        changes.apply(action_folder, [*plan.changes, *steps], updates)


def _outside_checkout(plan: Plan, tree: str) -> list[str]:
    """The files that commits add to a sparse checkout, and that its working tree will not have."""
    target, staged = plan.advances[tree].target, plan.advances[tree].staged
    if not (target.repository.inspect(f"{target.worktree}info/sparse-checkout") and target.skipped):
        return []
    later = Projection().after(plan.changes)
    added = (path for path, blob in staged.items() if blob and path not in target.tracked)
    return [path for path in added if not later.inspect(plan.target.root, tree + path)]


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
def scratch(
    store: Store, repository: GitFolder | None, owner: Store | None = None, tree: str = ""
) -> Iterator[Plumbing]:
    """A repository with the draft's objects and those of another, which may be that of the draft `owner`."""
    lenders, shallow = [], b""
    try:
        if repository and owner:
            history.fetch(owner, repository.head, base.load(owner).heads.get(tree, ""), tree)
            lenders = [owner.git.objects]
        elif repository:
            lenders, shallow = repository.object_folders, repository.repository.read("shallow") or b""
        with store.git.scratch(lenders, shallow) as git:
            yield git
    except OSError as error:
        advice = "Check the permissions, and the free space in the data folder."
        raise Conflict("file_error", f"A file could not be used ({error.strerror}). {advice}") from error


def workspace_gone(store: Store) -> Conflict:
    advice = "Put it back, or save the work with `seatwarden draft export --tar FILE`."
    return Conflict("workspace_gone", f"The workspace {store.workspace} has been moved or deleted. {advice}")


def _repository(store: Store, target: Target, tree: str) -> GitFolder:
    repository = target.git_folder(tree)
    if not (repository and (tree or store.origin.has_git) and repository.object_format == store.origin.object_format):
        where = f" in {printable(tree[:-1])}" if tree else ""
        raise Conflict("no_repository", f"The workspace and the draft share no git repository{where}. {OTHER_WAYS}")
    return repository


def _submodule_folders(root: Path, advances: dict[str, Advance], files: list[Change]) -> list[Change]:
    """Git takes a submodule that has no folder for deleted, and one with an empty folder for not checked out."""
    staged = ((tree + path, blob) for tree, advance in advances.items() for path, blob in advance.staged.items())
    inside = [f"{path}/.git" for path, blob in staged if blob and blob.mode == SUBMODULE]
    return missing_folders([Change(root, path, None, Entry(Type.FILE)) for path in inside], Projection().after(files))


def _chosen(revision: Revision, names: Collection[str]) -> Revision:
    """A folder's name chooses all that changed in it. The commits stay in the draft."""
    wanted = set(map(posixpath.normpath, names))
    files = {path: pair for path, pair in revision.files.items() if lies_in(printable(path), wanted)}
    found = {each for path in map(printable, files) for each in (path, *parents(path))}
    if unknown := sorted(wanted - found):
        advice = "Name files as it lists them, from the top of the workspace."
        raise Invalid("bad_paths", f"paths: that review shows no change to {unknown[0][:200]}. {advice}")
    return Revision(files, {}, revision.base_heads)
