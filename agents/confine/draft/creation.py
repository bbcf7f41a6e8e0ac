"""Makes a draft: a private copy of a workspace, or of another draft, as it stands.

The copy is made under another name and then renamed, so after a crash the draft is either whole or absent. The
workspace is only read.
"""

import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agents import progress
from agents.confine.draft import base, git_copy, history, layers
from agents.confine.draft.blobs import LINK, PackWriter, Version, copy_blocks, mode_of
from agents.confine.draft.plumbing import GitRefused, Plumbing
from agents.confine.draft.snapshot import Item, Sight, Snapshot
from agents.confine.draft.store import Origin, Store, stores_in
from agents.confine.draft.walking import lies_in
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Conflict, Failed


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
    versions: dict[str, Version] = {}
    stamps: dict[str, base.Stamp] = {}
    with PackWriter(store.blobs, _borrow_blobs(store, workspace), durable=False) as pack:
        upper = str(store.upper)
        for item in progress.counted("copying files", snapshot.items()):
            if copied := _copy(item, f"{upper}/{item.path}", pack):
                versions[item.path], stamps[item.path] = copied
    for name in set(os.listdir(store.blobs)) - {version.pack for version in versions.values()}:
        (store.blobs / name).unlink()
    base.save_manifest(store, versions, stamps)

    progress.begin("copying git's data")
    drafts, parts = store.folder.parent, []
    for tree, source in snapshot.repositories.items():
        unseen = snapshot.withheld and [path for path in source.tracked if lies_in(tree + path, snapshot.withheld)]
        git_copy.copy(source, store.upper / tree / ".git", unseen, sight.redactor, None if tree else workspace / ".git")
        parts += git_copy.object_parts(source, tree, store.folder, snapshot.secret_blobs)
    objects = [layers.share(drafts, parts)] if parts else []
    inherited = parent.origin if parent else Origin("")
    origin = Origin(
        str(workspace),
        layers=list(dict.fromkeys([layers.share(drafts, snapshot.dependency_parts()), *objects, *inherited.layers])),
        withheld=inherited.withheld | snapshot.withheld,
        committed_secrets=sorted(snapshot.committed_secrets),
        generated=sorted({*snapshot.dependencies, *snapshot.builds, *inherited.generated}),
        let_in=sorted(sight.let_in),
        made_ns=_now(store.folder),
    )
    own = snapshot.repositories.get("")
    if own and (parent is None or _take_commits(parent, own)):
        origin = replace(origin, has_git=True, object_format=own.object_format, head=own.head, branch=own.branch)
        origin = replace(origin, refs=own.refs, object_layers=[*objects, *inherited.object_layers])
    store.save_origin(replace(origin, object_format=inherited.object_format) if parent else origin)
    if parent:
        # Git outside the sandbox gets only the objects that were checked, and never the parent's own files.
        parent.git.copy_to(store.git.folder)
    else:
        # Relative, so that the data folder can be moved.
        lenders = [Path(os.path.relpath(each, store.git.objects)) for each in store.shared_objects]
        shallow = own and own.repository.read("shallow")
        Plumbing.make(store.git.folder, origin.object_format, lenders, shallow or b"")


def _take_commits(parent: Store, own: git_copy.GitFolder) -> bool:
    """False if the parent's commits cannot be read. Only the child's files can then land."""
    with suppress(GitRefused):
        history.fetch(parent, own.head, base.load(parent).head)
        return own.object_format == parent.origin.object_format
    return False


def _borrow_blobs(store: Store, workspace: Path) -> list[Version]:
    """Link the packs of the workspace's newest draft, and return what they hold."""
    with suppress(OSError, Conflict):
        others = [other for other in stores_in(store.folder.parent) if other.workspace == workspace]
        if newest := max(others, key=lambda other: other.origin.made_ns, default=None):
            versions = list(base.manifest_of(newest).versions.values())
            for name in {version.pack for version in versions} - {""}:
                os.link(newest.blobs / name, store.blobs / name)
            return versions
    return []


def _copy(item: Item, target: str, pack: PackWriter) -> tuple[Version, base.Stamp] | None:
    """What the base keeps of the item, if it is a source file or link."""
    status, content = item.status, item.content
    permissions = status.st_mode & 0o777
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(target)
        os.chmod(target, permissions | 0o700)
        return None
    if isinstance(content, str):
        os.symlink(content, target)
        return (Version(LINK, content), base.stamp_of(os.lstat(target))) if item.is_source else None
    file = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if isinstance(content, bytes):
            _write(file, content)
            version = pack.add(mode_of(permissions), content) if item.is_source else None
        else:
            digest = hashlib.sha256()
            copy_blocks(content, file, status.st_size, digest.update if item.is_source else id)
            version = Version(mode_of(permissions), digest.hexdigest(), status.st_size) if item.is_source else None
        os.fchmod(file, permissions)
        # Git and build tools take a file with its old time for unchanged.
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        return version and (version, base.stamp_of(os.fstat(file)))
    finally:
        os.close(file)


def _write(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]


def _now(folder: Path) -> int:
    os.utime(folder)
    return folder.stat().st_ctime_ns
