"""Makes a draft: a private copy of a workspace, or of another draft, as it stands.

The copy is made under another name and then renamed, so after a crash the draft is either whole or absent. The
workspace is only read.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agents import progress
from agents.confine.draft import base, git_copy, history, ignoring, layers
from agents.confine.draft.copy_pool import CopyPool
from agents.confine.draft.plumbing import GitRefused, Plumbing
from agents.confine.draft.secret_files import Treatment
from agents.confine.draft.snapshot import Sight, Snapshot
from agents.confine.draft.source_copy import SourceCopy
from agents.confine.draft.store import SHARED_OBJECTS, Inner, Origin, Store, place_for_submodule
from agents.confine.draft.walking import lies_in
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Failed


def create(folder: Path, workspace: Path, sight: Sight, *, parent: Store | None = None) -> Store:
    """Make the draft in `folder`, which is `drafts/ID`. With a parent, it is a copy of that draft of the workspace."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    making = Store(folder.with_name(f".{folder.name}.making"))
    remove_tree(making.folder)
    source = parent.upper if parent else workspace
    if not source.is_dir():
        raise Failed("no_workspace", f"The workspace {workspace} is gone. Put it back, or give the seat another.")
    try:
        _fill(making, workspace, Snapshot(source, sight, is_draft=bool(parent)), sight, parent)
        making.folder.rename(folder)
    except GitRefused as error:
        raise Failed("no_draft", f"The draft could not be made: {error.message}") from error
    except OSError as error:
        advice = "Check the free space in the data folder, then try again."
        raise Failed("no_draft", f"The draft could not be made ({error.strerror}). {advice}") from error
    finally:
        remove_tree(making.folder)
    return Store(folder)


def _fill(store: Store, workspace: Path, snapshot: Snapshot, sight: Sight, parent: Store | None) -> None:
    for folder in (store.folder, store.blobs, store.work, store.home, store.tmp):
        folder.mkdir(0o700)
    drafts = store.folder.parent
    with CopyPool() as pool:
        files = SourceCopy(store, workspace, snapshot, pool)
        files.start()
        progress.begin("looking at git's data")
        parts = [
            part
            for tree, source in snapshot.repositories.items()
            for part in git_copy.object_parts(source, tree, store.folder, snapshot.secret_blobs, _apart(snapshot, tree))
        ]
        objects = [layers.share(drafts, parts, pool)] if parts else []
        dependencies = layers.share(drafts, snapshot.dependency_parts(), pool)
        files.finish()
    for tree, source in snapshot.repositories.items():
        unseen = snapshot.withheld and [path for path in source.tracked if lies_in(tree + path, snapshot.withheld)]
        apart = _apart(snapshot, tree)
        borrowed = workspace / apart / "objects" if apart else None if tree else workspace / ".git" / SHARED_OBJECTS
        git_copy.copy(source, store.upper / tree / ".git", unseen, sight.redactor, borrowed)
    # Otherwise `git add -A` would commit them, and no such commit can land.
    stand_ins = [path for path, reason in snapshot.withheld.items() if reason == Treatment.PLACEHOLDERS.value]
    ignoring.exclude(store, stand_ins, snapshot.repositories)
    inherited = parent.origin if parent else Origin("")
    origin = Origin(
        str(workspace),
        layers=list(dict.fromkeys([dependencies, *objects, *inherited.layers])),
        withheld=inherited.withheld | snapshot.withheld,
        committed_secrets=sorted(snapshot.committed_secrets),
        generated=sorted({*snapshot.dependencies, *snapshot.builds, *inherited.generated}),
        let_in=sorted(sight.let_in),
        made_ns=_now(store.folder),
    )
    own = snapshot.repositories.get("")
    object_format = own.object_format if own and not parent else inherited.object_format
    origin = replace(origin, object_format=object_format, object_layers=[*objects, *inherited.object_layers])
    kept = dict(_landing_repositories(snapshot, object_format, parent))
    if own and "" in kept:
        origin = replace(origin, has_git=True, head=own.head, branch=own.branch, refs=own.refs)
    inner = {
        tree: Inner(head=source.head, refs=source.refs, is_submodule=tree.rstrip("/") in snapshot.tracked)
        for tree, source in kept.items()
        if tree
    }
    is_partial = inherited.is_partial if parent else any(source.is_partial for source in kept.values())
    store.save_origin(replace(origin, inner=inner, is_partial=is_partial))
    if parent:
        # Git outside the sandbox gets only the objects that were checked, and never the parent's own files.
        parent.git.copy_to(store.git.folder)
    else:
        # Relative, so that the data folder can be moved.
        shared = (folder for tree in kept for folder in store.shared_objects_in(tree))
        lenders = [Path(os.path.relpath(folder, store.git.objects)) for folder in shared]
        shallow = b"".join(source.repository.read("shallow") or b"" for source in kept.values())
        Plumbing.make(store.git.folder, object_format, lenders, shallow)


def _apart(snapshot: Snapshot, tree: str) -> str:
    """The place of a submodule's objects, or "" for another repository."""
    if tree.rstrip("/") not in snapshot.tracked:
        return ""
    return place_for_submodule(tree, min(filter(tree.startswith, snapshot.repositories)))


def _landing_repositories(
    snapshot: Snapshot, object_format: str, parent: Store | None
) -> Iterator[tuple[str, git_copy.GitFolder]]:
    """Those whose commits can land. A child has one only if its parent has, and the commits there can be read."""
    known = base.load(parent).heads if parent else {}
    for tree, source in snapshot.repositories.items():
        # A linked worktree inside the workspace shares its refs with another of them.
        if source.object_format != object_format or (tree and (source.worktree or lies_in(tree, snapshot.builds))):
            continue
        if parent is None:
            yield tree, source
        elif tree in known:
            with suppress(GitRefused):
                history.fetch(parent, source.head, known[tree], tree)
                yield tree, source


def _now(folder: Path) -> int:
    os.utime(folder)
    return folder.stat().st_ctime_ns
