"""A revision is a draft frozen at one moment: its changed files with their contents, and its commits.

It is named by a digest of both. Reviews and landings read only revisions, so the agent may work on meanwhile.
"""

import hashlib
import json
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

from agents.confine import floor, paths
from agents.confine.draft import base, blobs, commits, scanning
from agents.confine.draft.base import Base, stamp_of
from agents.confine.draft.blobs import LINK, PackWriter, Pair, Version, mode_of, same
from agents.confine.draft.commits import Heads
from agents.confine.draft.history import Commit
from agents.confine.draft.ignoring import ignored_among
from agents.confine.draft.scanning import Scan
from agents.confine.draft.secret_files import Treatment
from agents.confine.draft.store import Store, read_json, write_json
from agents.confine.draft.walking import Generated, lies_in, parents, tree_of
from agents.confine.rehearsal.git import is_blob
from agents.confine.suspects import read_small
from agents.errors import Conflict
from agents.policy import tool_folders
from vault.secretfiles import holds_no_secret

MAX_FILE_BYTES = 256 << 20
MAX_REVISION_BYTES = 1 << 30
# A new folder with more ignored files than this gets one line.
MAX_IGNORED_IN_FOLDER = 20
# A second write within one tick of the file system's clock leaves a file's time as it was.
SETTLED_NS = 50_000_000
TOO_LARGE = f"It is over {MAX_FILE_BYTES >> 20} MiB, or the change is over {MAX_REVISION_BYTES >> 20:,} MiB with it."

_DIGEST = re.compile(r"[0-9a-f]{64}")

# Makes the version of an open file from its mode, descriptor and size.
Read = Callable[[int, int, int], Version]
_Capture = Callable[[Store, dict[str, os.stat_result], dict[str, str]], dict[str, Version]]


@dataclass(frozen=True)
class Revision:
    files: dict[str, Pair]
    # For each repository that has commits to land, by the prefix of its working tree.
    heads: dict[str, Heads] = field(default_factory=dict)
    # What each repository had checked out in the base.
    base_heads: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        files = sorted((path, [side and side[:2] for side in pair]) for path, pair in self.files.items())
        return hashlib.sha256(json.dumps([files, self.base_heads, self.heads], sort_keys=True).encode()).hexdigest()

    @property
    def is_empty(self) -> bool:
        return not self.files and not self.heads

    def heads_in(self, tree: str) -> Heads:
        return self.heads.get(tree) or Heads(*[self.base_heads.get(tree, "")] * 2)

    def changed_trees(self, inner: Collection[str]) -> set[str]:
        """The repositories in which it has commits or files. `inner` are those inside the workspace's own."""
        return {*self.heads, *(tree_of(path, inner) for path in self.files)}


@dataclass(frozen=True)
class Frozen:
    """A revision, with all else that the draft held at that moment and that does not land."""

    revision: Revision
    commits: list[Commit] = field(default_factory=list)
    # How many files were written in each dependency or build folder.
    folders: dict[str, tuple[Generated, int]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    # Other paths, with the reason.
    left: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def freeze(store: Store) -> Frozen:
    with store.locked():
        return freeze_under_lock(store)


def freeze_under_lock(store: Store) -> Frozen:
    current = base.load(store)
    # The files are scanned while git works on the commits.
    with ThreadPoolExecutor(1, thread_name_prefix="scan") as beside:
        scan = beside.submit(Scan(store, current).run)
        found = commits.find(store, current.heads)
        frozen = Frozen(Revision({}, found.heads, current.heads), commits.listed(store, found.heads), notes=found.notes)
    try:
        frozen = _with_files(scan.result(), frozen, _captured)
        file = store.folder / "revisions" / frozen.revision.digest
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            write_json(file, vars(frozen.revision))
    except OSError as error:
        advice = "Check the free space in the data folder, and the permissions in `seatwarden draft shell`."
        raise Conflict("unreadable_draft", f"The draft could not be read ({error.strerror}). {advice}") from error
    return frozen


def glance(store: Store, read: Read) -> dict[str, Pair]:
    """The changed files as they are now. It keeps no contents and fetches no commits, so nothing can land from it."""

    def capture(store: Store, wanted: dict[str, os.stat_result], _: dict[str, str]) -> dict[str, Version]:
        return {path: version for path, status in wanted.items() if (version := _read(store, path, status, read))}

    with store.locked():
        return _with_files(Scan(store, base.load(store)).run(), Frozen(Revision({})), capture).revision.files


def load(store: Store, digest: str) -> Revision:
    if _DIGEST.fullmatch(digest):
        with suppress(FileNotFoundError):
            document = read_json(store.folder / "revisions" / digest)
            sides = {path: [row and Version._make(row) for row in pair] for path, pair in document["files"].items()}
            heads = {tree: Heads(*pair) for tree, pair in document["heads"].items()}
            return Revision({path: Pair(*pair) for path, pair in sides.items()}, heads, document["base_heads"])
    raise Conflict("stale_digest", "No review of this draft has that digest. Review it again, and land what you see.")


def still_to_land(revision: Revision, current: Base) -> Revision:
    """What the revision showed, less what has landed since. Raises `Conflict` if the base has moved in another way."""
    files = {path: pair for path, pair in revision.files.items() if not same(current.version(path), pair.after)}
    heads = {tree: pair for tree, pair in revision.heads.items() if pair.head != current.heads[tree]}
    is_stale = any(not same(current.version(path), pair.before) for path, pair in files.items())
    if is_stale or any(pair.base != current.heads[tree] for tree, pair in heads.items()):
        raise Conflict("stale_digest", "The draft has landed or been updated since that review. Review it again.")
    return Revision(files, heads, current.heads)


def between(earlier: Revision, later: Revision) -> dict[str, Pair]:
    """What changed in the draft from one review to the next."""
    pairs = {path: Pair(pair.after, pair.before) for path, pair in earlier.files.items()}
    for path, pair in later.files.items():
        pairs[path] = Pair(pairs[path].before if path in pairs else pair.before, pair.after)
    return {path: pair for path, pair in sorted(pairs.items()) if not same(*pair)}


def _with_files(scan: Scan, frozen: Frozen, capture: _Capture) -> Frozen:
    store, current, origin = scan.store, scan.base, scan.store.origin
    deleted = [path for path in current.paths() - scan.present if current.version(path)]
    deleted = [path for path in deleted if not lies_in(path, scan.left) and not scan.is_skipped(path)]
    committed = {edit.path for commit in frozen.commits for edit in commit.edits} | current.landed
    untracked = {path for path in (*scan.touched, *deleted) if path not in committed}
    ignored = ignored_among(store, untracked)
    ignored = {path for path in ignored if not scan.is_tracked(path)}
    left, wanted = dict(scan.left), {}
    for path, status in scan.touched.items():
        is_known = current.version(path) is not None
        reason = next((origin.withheld[each] for each in (path, *parents(path)) if each in origin.withheld), "")
        if not reason and not is_known and path not in committed and floor.is_credential(path):
            is_plain = (data := read_small(store.upper, path)) is not None and holds_no_secret(path, data)
            reason = "" if is_plain else Treatment.LEFT_OUT.value
        if not reason and path not in ignored:
            wanted[path] = status
        elif status.st_ctime_ns <= origin.made_ns:
            ignored.discard(path)
        elif reason:
            left[path] = reason
            ignored.discard(path)

    now: dict[str, Version | None] = dict.fromkeys(path for path in deleted if path not in ignored)
    now |= {
        path: current.manifest.versions[path]
        for path in current.moved.keys() & scan.present - scan.touched.keys() - left.keys()
    }
    now |= capture(store, wanted, left)
    pairs = {path: Pair(current.version(path), now[path]) for path in sorted(now)}
    pairs = {path: pair for path, pair in pairs.items() if not same(*pair)}
    for path in _checked_out(store, current, pairs):
        del pairs[path]
    revision = replace(frozen.revision, files=pairs)
    names, folders = _grouped(ignored & scan.present, current.manifest.folders)
    return replace(frozen, revision=revision, folders=scan.generated | folders, ignored=names, left=left)


def _checked_out(store: Store, current: Base, pairs: dict[str, Pair]) -> list[str]:
    """The files that are new only because the agent has widened a sparse checkout."""
    sparse = {tree for tree in current.heads if os.path.lexists(f"{store.git_folder(tree)}info/sparse-checkout")}
    new = [
        path for path, pair in pairs.items() if sparse and not pair.before and tree_of(path, current.heads) in sparse
    ]
    return [
        path
        for path, name in commits.stored_at(store, current.heads, new).items()
        if name
        and (data := blobs.read(store.blobs, pairs[path].after)) is not None
        and any(is_blob(each, name) for each in (data, data.replace(b"\r\n", b"\n")))
    ]


def _captured(store: Store, wanted: dict[str, os.stat_result], left: dict[str, str]) -> dict[str, Version]:
    """Keep each file's contents, unless they were kept before. One that cannot be kept is added to `left`."""
    file, rows = store.folder / "seen.json", {}
    with suppress(FileNotFoundError):
        rows = read_json(file)
    seen = {path: (tuple(stamp), Version._make(row)) for path, (stamp, row) in rows.items()}
    versions, kept, room = {}, {}, MAX_REVISION_BYTES
    settled = time.time_ns() - SETTLED_NS
    with PackWriter(store.blobs, (version for _, version in seen.values())) as pack:
        for path, status in sorted(wanted.items(), key=lambda item: item[1].st_size):
            room -= status.st_size
            if status.st_size > MAX_FILE_BYTES or room < 0:
                left[path] = TOO_LARGE
                continue
            stamp, version = seen.get(path, ((), None))
            if version := version if stamp == stamp_of(status) else _read(store, path, status, pack.add_from):
                versions[path] = version
                kept[path] = (stamp_of(status) if status.st_ctime_ns < settled else ()), version
            else:
                left[path] = scanning.UNREADABLE
    if kept != seen:
        write_json(file, kept)
    return versions


def _read(store: Store, path: str, status: os.stat_result, read: Read) -> Version | None:
    parent, name = paths.split(path)
    try:
        folder = paths.open_folder(store.upper, parent)
        try:
            if stat.S_ISLNK(status.st_mode):
                return Version(LINK, os.readlink(name, dir_fd=folder))
            file = paths.open_in(folder, name)
        finally:
            os.close(folder)
    except OSError:
        return None
    try:
        now = os.fstat(file)
        return read(mode_of(now.st_mode), file, now.st_size) if now.st_size <= MAX_FILE_BYTES else None
    finally:
        os.close(file)


def _grouped(ignored: set[str], source_folders: set[str]) -> tuple[list[str], dict[str, tuple[Generated, int]]]:
    """The ignored files to name one by one, and the folders that stand for the others."""
    homes = {}
    for path in ignored:
        new_folders = [folder for folder in parents(path) if folder not in source_folders]
        homes[path] = tool_folders.skipped_folder(path) or (new_folders[-1] if new_folders else "")
    folders = {
        folder: (Generated.BUILD, count)
        for folder, count in Counter(homes.values()).items()
        if folder and (count > MAX_IGNORED_IN_FOLDER or tool_folders.skipped_folder(f"{folder}/"))
    }
    return sorted(path for path, home in homes.items() if home not in folders), folders
