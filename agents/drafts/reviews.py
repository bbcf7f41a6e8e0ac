"""Builds the review of a draft: its net change with diffs, its commits, and what would stand in the way of landing it.

A review changes nothing in the workspace or the draft's files. Its digest names exactly what a landing would bring.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from django.db.models import QuerySet

from agents.confine.credentials.values import last_seen
from agents.confine.draft import base, blobs, commits, findings, judging, landing, revisions
from agents.confine.draft.blobs import Pair
from agents.confine.draft.history import Commit
from agents.confine.draft.landing import Cause, Way
from agents.confine.draft.revisions import Frozen
from agents.confine.draft.store import Store
from agents.confine.draft.walking import Generated
from agents.confine.paths import printable
from agents.drafts import landings, lifecycle
from agents.drafts.file_diffs import Changes, Compared, File
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict, NotFound
from agents.policy.touches import Touch
from agents.states import Actor
from vault.redactor import Redactor

MAX_NAMED = 500
REWRITTEN = (
    "The draft's commits do not build on the one that it started from, as after an amend, a rebase or a switch of "
    "branch. Landed as it is, they become one new commit on top of yours. Landing as a branch keeps them as they are."
)


@dataclass(frozen=True)
class CommitLine:
    id: str
    author: str
    message: str
    paths: list[str]
    # The submodule or other repository inside the workspace that it was made in, if any.
    repository: str


@dataclass(frozen=True)
class Folder:
    path: str
    kind: str  # dependencies or build
    files: int


@dataclass(frozen=True)
class Reason:
    path: str
    reason: str


@dataclass(frozen=True)
class Overlap:
    draft: str
    seat: str
    title: str
    paths: list[str]


@dataclass(frozen=True)
class Review:
    digest: str = ""
    files: list[File] = field(default_factory=list)
    # Oldest first.
    commits: list[CommitLine] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    conflict_cause: Cause | None = None
    # The files that run by themselves, which a landing must accept by name, and those that may not land at all.
    accept: list[Reason] = field(default_factory=list)
    blocked: list[Reason] = field(default_factory=list)
    # What stays in the draft: dependency and build folders, new ignored files, and other paths.
    folders: list[Folder] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    left: list[Reason] = field(default_factory=list)
    # The changed files that list dependencies.
    install_due: list[str] = field(default_factory=list)
    # Committed files that held the operator's own unfinished work, and those with changes that no diff shows.
    unfinished: list[str] = field(default_factory=list)
    transient: list[str] = field(default_factory=list)
    # Changed files that keep what the operator had not committed, and those in which the draft drops it.
    built_on: list[str] = field(default_factory=list)
    reverted: list[str] = field(default_factory=list)
    overlaps: list[Overlap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def review(draft: Draft, *, with_diffs: bool = True) -> Review:
    """The draft as it is now. One whose files have expired has an empty review."""
    store = Store(draft.folder)
    if not store.exists():
        return Review()
    redactor = landings.sight_of(draft).redactor
    frozen = revisions.freeze(store)
    revision = frozen.revision
    if not revision.is_empty:
        lifecycle.reopen(draft, Actor.CONSOLE)
    current = base.load(store)
    committed = findings.committed(store, current, revision, frozen.commits)
    changes = Changes.of_files(store, revision.files, redactor)
    uncommitted = findings.uncommitted(store, current, revision, changes.moves)
    has_installed = any(kind is Generated.DEPENDENCIES for kind, _ in frozen.folders.values())
    notes = [*frozen.notes, *store.origin.notes(), *findings.submodules(store, revision)]
    notes += last_seen(store.workspace).warnings
    notes += [f"{len(frozen.ignored) - MAX_NAMED:,} more ignored files are new."] * (len(frozen.ignored) > MAX_NAMED)
    replayed = (heads for tree, heads in revision.heads.items() if not store.origin.is_submodule(tree))
    notes += [REWRITTEN] * (not all(store.git.is_ancestor(*heads) for heads in replayed))
    shown = Review(
        revision.digest,
        files=changes.files() if with_diffs else [],
        commits=[_line(commit, redactor) for commit in frozen.commits],
        folders=[Folder(printable(path), kind.value, count) for path, (kind, count) in sorted(frozen.folders.items())],
        ignored=_names(frozen.ignored[:MAX_NAMED]),
        left=[Reason(printable(path), reason) for path, reason in sorted(frozen.left.items())[:MAX_NAMED]],
        install_due=_names(findings.install_due(revision.files, has_installed=has_installed)),
        unfinished=_names(committed.unfinished),
        transient=_names(committed.transient),
        built_on=_names(uncommitted.built_on),
        reverted=_names(uncommitted.reverted),
        overlaps=list(_overlaps(draft, frozen)),
        notes=_names(notes),
    )
    return shown if revision.is_empty else _with_obstacles(shown, draft, frozen)


def since(draft: Draft, earlier: str, later: str) -> list[File]:
    """What changed from one review to another, by their digests."""
    store = Store(draft.folder)
    return Changes.of_files(store, _pairs(store, later, earlier), landings.sight_of(draft).redactor).files()


def commit_files(draft: Draft, digest: str, commit_id: str) -> list[File]:
    """What one of a review's commits changes."""
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    return Changes.of_edits(store, _commit(store, digest, commit_id).edits, redactor).files()


def compared_in_commit(draft: Draft, digest: str, is_wanted: Callable[[str], bool], commit_id: str) -> Compared | None:
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    edits = _commit(store, digest, commit_id).edits
    wanted = [edit for edit in edits if is_wanted(printable(edit.path))][:1]
    if wanted and not wanted[0].old and not all(edit.new for edit in edits):
        source = Changes.of_edits(store, edits, redactor).sources.get(wanted[0].path)
        wanted += [edit for edit in edits if edit.path == source]
    # No other file is loaded with it, since those could crowd it out.
    return Changes.of_edits(store, wanted, redactor).compared(is_wanted)


def compared(draft: Draft, digest: str, is_wanted: Callable[[str], bool], earlier: str = "") -> Compared | None:
    """The first of a review's files whose path is wanted. With `earlier`, as it differs from that review."""
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    return Changes.of_files(store, _pairs(store, digest, earlier), redactor).compared(is_wanted)


def paths(draft: Draft, digest: str) -> list[str]:
    return _names(revisions.load(Store(draft.folder), digest).files)


def waiting() -> QuerySet[Draft]:
    """The drafts that were submitted, and that the operator has not answered."""
    return lifecycle.listed().filter(status=DraftStatus.OPEN.value, submitted__isnull=False)


def _pairs(store: Store, digest: str, earlier: str) -> dict[str, Pair]:
    revision = revisions.load(store, digest)
    if not earlier:
        return revision.files
    pairs, current = revisions.between(revisions.load(store, earlier), revision), base.load(store)
    # A file that has landed meanwhile has left the review, but the agent has not changed it back.
    gone = {
        path: Pair(pair.before, current.version(path)) for path, pair in pairs.items() if path not in revision.files
    }
    return {path: pair for path, pair in (pairs | gone).items() if not blobs.same(*pair)}


def _commit(store: Store, digest: str, commit_id: str) -> Commit:
    revision = revisions.load(store, digest)
    for commit in commits.listed(store, revision.heads):
        if commit.id == commit_id:
            return commit
    raise NotFound("no_such_commit", "That review has no such commit. Give the full id of one that it lists.")


def _with_obstacles(shown: Review, draft: Draft, frozen: Frozen) -> Review:
    store, revision = Store(draft.folder), frozen.revision
    edits = [edit for commit in frozen.commits for edit in commit.edits]
    try:
        with landings.target_of(draft) as target, landing.planned(store, revision, target, Way()) as plan:
            shown, edits = replace(shown, conflicts=_names(plan.conflicts)), plan.edits
            if (own := plan.advances.get("")) and own.target.branch != store.origin.branch:
                shown = replace(shown, notes=[*shown.notes, _other_branch(store.origin.branch, own.target.branch)])
            if plan.conflicts:
                shown = replace(shown, conflict_cause=plan.cause)
                landing.require_at_rest(plan)
            else:
                landing.require_possible(plan)
    except Conflict as obstacle:
        shown = replace(shown, notes=[*shown.notes, obstacle.message])
    touches = judging.touches(store, revision, edits, landings.sight_of(draft))
    accept = {touch.target: touch.always_ask for touch in touches if touch.always_ask and not draft.parent_id}
    return replace(shown, accept=_reasons(accept), blocked=_reasons(_denials(draft, touches)))


def _other_branch(then: str, now: str) -> str:
    was, has = (printable(ref.removeprefix("refs/heads/")) or "a detached HEAD" for ref in (then, now))
    return f"The draft was made on {was}. Its commits would land on {has}, which is checked out now."


def _denials(draft: Draft, touches: list[Touch]) -> dict[str, str]:
    decide = landings.judge_for(draft)
    if not touches or not decide(touches).denies:
        return {}
    return {touch.target: ruling.decision.reason for touch in touches if (ruling := decide([touch])).denies}


def _overlaps(draft: Draft, frozen: Frozen) -> Iterator[Overlap]:
    siblings = lifecycle.listed().filter(workspace=draft.workspace, parent=draft.parent_id, status=DraftStatus.OPEN)
    for other in siblings.exclude(id=draft.id).order_by("id"):
        if paths := findings.overlap(frozen.revision, Store(other.folder)):
            yield Overlap(other.id, other.seat.name, other.title, _names(paths))


def _line(commit: Commit, redactor: Redactor) -> CommitLine:
    author, message = (each.decode(errors="replace") for each in (commit.author.partition(b" <")[0], commit.message))
    paths = _names(edit.path for edit in commit.edits[:MAX_NAMED])
    return CommitLine(
        commit.id, redactor.text(author), redactor.text(message).strip(), paths, printable(commit.tree[:-1])
    )


def _names(paths: Iterable[str]) -> list[str]:
    return list(map(printable, paths))


def _reasons(by_path: Mapping[str, str]) -> list[Reason]:
    return [Reason(*pair) for pair in sorted(by_path.items())]
