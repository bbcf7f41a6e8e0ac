"""Builds the review of a draft: its net change with diffs, its commits, and what would stand in the way of landing it.

A review changes nothing in the workspace or the draft's files. Its digest names exactly what a landing would bring.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from django.db.models import QuerySet

from agents.confine import floor
from agents.confine.draft import base, blobs, commits, findings, judging, landing, renames, revisions
from agents.confine.draft.blobs import Pair
from agents.confine.draft.history import Commit
from agents.confine.draft.landing import Cause, Way
from agents.confine.draft.revisions import Frozen
from agents.confine.draft.store import Store
from agents.confine.draft.walking import Generated
from agents.confine.paths import printable
from agents.drafts import landings, lifecycle
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict, NotFound
from agents.policy.touches import Touch
from agents.states import Actor
from agents.tools.files.commit_diffs import MAX_DIFF_BYTES, Side, sides, smallest_that_fit
from agents.tools.files.diffs import describe
from vault.redactor import Redactor

MAX_NAMED = 500
REWRITTEN = (
    "The draft's commits do not build on the one that it started from, as after an amend, a rebase or a switch of "
    "branch. Landed as it is, they become one new commit on top of yours. Landing as a branch keeps them as they are."
)


@dataclass(frozen=True)
class File:
    path: str
    kind: str  # created, changed, deleted, mode or link
    # The hunks of a unified diff, and what a diff cannot say.
    diff: str
    note: str
    added: int
    removed: int
    # Changes whenever the file does, so that a "viewed" mark can be kept by it.
    version: str


@dataclass(frozen=True)
class Compared:
    """A file with its unredacted bytes, which are None where they are too many or no longer known."""

    file: File
    old: bytes | None
    new: bytes | None
    redactor: Redactor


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
    moves = renames.moves(store.blobs, revision.files)
    uncommitted = findings.uncommitted(store, current, revision, moves)
    has_installed = any(kind is Generated.DEPENDENCIES for kind, _ in frozen.folders.values())
    notes = [*frozen.notes, *store.origin.notes(), *findings.submodules(store, revision)]
    notes += [f"{len(frozen.ignored) - MAX_NAMED:,} more ignored files are new."] * (len(frozen.ignored) > MAX_NAMED)
    replayed = (heads for tree, heads in revision.heads.items() if not store.origin.is_submodule(tree))
    notes += [REWRITTEN] * (not all(store.git.is_ancestor(*heads) for heads in replayed))
    shown = Review(
        revision.digest,
        files=_with_moves(_files(store, revision.files, redactor), revision.files, moves) if with_diffs else [],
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
    return list(_files(store, _pairs(store, later, earlier), landings.sight_of(draft).redactor))


def commit_files(draft: Draft, digest: str, commit_id: str) -> list[File]:
    """What one of a review's commits changes."""
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    return [file_of(*change, redactor) for change in sides(store.git, _commit(store, digest, commit_id).edits)]


def compared_in_commit(draft: Draft, digest: str, is_wanted: Callable[[str], bool], commit_id: str) -> Compared | None:
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    edits = [edit for edit in _commit(store, digest, commit_id).edits if is_wanted(printable(edit.path))]
    for path, old, new in sides(store.git, edits[:1]):
        return Compared(file_of(path, old, new, redactor), old[1], new[1], redactor)
    return None


def compared(draft: Draft, digest: str, is_wanted: Callable[[str], bool], earlier: str = "") -> Compared | None:
    """The first of a review's files whose path is wanted. With `earlier`, as it differs from that review."""
    store, redactor = Store(draft.folder), landings.sight_of(draft).redactor
    for path, pair in _pairs(store, digest, earlier).items():
        if is_wanted(printable(path)):
            old, new = (blobs.read(store.blobs, version) for version in pair)
            return Compared(next(_files(store, {path: pair}, redactor)), old, new, redactor)
    return None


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


def _files(store: Store, pairs: Mapping[str, Pair], redactor: Redactor) -> Iterator[File]:
    sizes = {path: sum(version.size for version in pair if version) for path, pair in pairs.items()}
    chosen = set(smallest_that_fit(sizes, 2 * MAX_DIFF_BYTES))
    for path, pair in pairs.items():
        # What must be accepted by name cannot be crowded out by other files.
        fits = path in chosen or (sizes[path] <= 2 * MAX_DIFF_BYTES and floor.is_autorun(path))
        old, new = ((each and each.entry(), blobs.read(store.blobs, each) if fits else None) for each in pair)
        yield file_of(path, old, new, redactor)


def _with_moves(files: Iterable[File], pairs: Mapping[str, Pair], moves: Mapping[str, str]) -> list[File]:
    """A move stays two files, since either can land without the other. Their notes name each other."""
    notes = {}
    for path, target in moves.items():
        before, after = pairs[path].before, pairs[target].after
        how = "unchanged" if before and after and before.content == after.content else "with changes"
        notes[printable(path)] = f"moved to {printable(target)}, {how}"
        notes[printable(target)] = f"moved from {printable(path)}, {how}"
    return [
        replace(file, note="; ".join(filter(None, (notes[file.path], file.note)))) if file.path in notes else file
        for file in files
    ]


def file_of(path: str, old: Side, new: Side, redactor: Redactor) -> File:
    change = describe(path, old[0], new[0], old[1], new[1], redactor)
    version = f"{new[0].mode:o}-{printable(new[0].content)[:32]}" if new[0] else "deleted"
    added, removed = (change.diff.count(f"\n{sign}") for sign in "+-")
    return File(change.path, change.kind, change.diff, redactor.text(change.note), added, removed, version)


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
