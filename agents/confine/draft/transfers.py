"""Takes files out of a draft and into it by other ways than landing: a folder for an editor, a patch, a tar, a file.

None of them needs the workspace. An exported folder holds nothing that runs by itself, and no link that leads out.
"""

import os
import secrets
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.confine import entries, file_steps, floor
from agents.confine.draft import blobs, bounded
from agents.confine.draft.blobs import LINK, Version, read_blocks
from agents.confine.draft.branching import Authorship
from agents.confine.draft.bundles import Bundles
from agents.confine.draft.merging import with_folders
from agents.confine.draft.plumbing import Plumbing, lines, quoted
from agents.confine.draft.revisions import MAX_FILE_BYTES, Frozen, Revision
from agents.confine.draft.snapshot import Item, Sight, Snapshot
from agents.confine.draft.store import Store, read_json, write_json
from agents.confine.draft.walking import folders_of, parents
from agents.confine.journal import Change, Stored
from agents.confine.paths import printable
from agents.errors import Conflict, Invalid


def export(store: Store, folder: Path) -> list[str]:
    """Make the folder show the draft's files, and return the paths that are held back. Its own files stay."""
    record = store.folder / "exports.json"
    with store.locked():
        exports = read_json(record) if record.exists() else {}
        if str(folder) not in exports and folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise Conflict("not_empty", f"{folder} holds other files. Export to a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        earlier: dict[str, int] = exports.setdefault(str(folder), {})
        write_json(record, exports)
        written, held_back = {}, []
        snapshot = Snapshot(store.upper, Sight(), is_draft=True)
        for item in snapshot.items(with_builds=False):
            if stat.S_ISDIR(item.status.st_mode):
                continue
            if not _is_inert(item):
                held_back.append(item.path)
                continue
            written[item.path] = item.status.st_ctime_ns
            if earlier.get(item.path) != written[item.path] or not os.path.lexists(folder / item.path):
                _copy(item, folder, earlier)
        for path in earlier.keys() - written.keys() - folders_of(written):
            _remove(folder, path)
        write_json(record, exports | {str(folder): written})
    return sorted({*held_back, *snapshot.withheld} - written.keys())


def inside(path: str) -> str:
    """The plain form of a path for `put`."""
    path = os.path.normpath(path)
    if path.startswith("/") or {".", "..", ".git"} & {*path.split("/")} or not path.isprintable():
        raise Invalid("bad_path", "path: give a file's path inside the workspace, such as `docs/mockup.png`.")
    return path


def put(root: Path, path: str, source: Path) -> None:
    """Copy a file into the draft whose files are at `root`."""
    path = inside(path)
    entry = entries.inspect(source.parent, source.name)
    assert entry
    found = bounded.inspect(root, path)
    after = Version(blobs.FILE, entry.content, entry.size).entry(found)
    steps, blocked = with_folders(root, {path: Change(root, path, found, after, Stored(source.parent, source.name))})
    if blocked or (found and found.type is not entries.Type.FILE):
        raise Conflict("in_the_way", f"Something else is in the way of {path} in the draft. Choose another path.")
    file_steps.perform(steps, f".seatwarden-{secrets.token_hex(8)}")


@contextmanager
def patch(store: Store, revision: Revision) -> Iterator[Path]:
    """A file with the net change, for `git apply`."""
    with store.git.scratch() as git:
        sides = ({path: pair[side] for path, pair in revision.files.items()} for side in (0, 1))
        before, after = (_commit(git, store, files) for files in sides)
        git.run("diff-tree", "--patch", "--binary", f"--output={git.own / 'patch'}", before, after)
        yield git.own / "patch"


def save(store: Store, revision: Revision, by: Authorship, stem: Path, *, whole_history: bool) -> list[str]:
    """Write `STEM.patch`, and the files of `Bundles` beside it. Returns what those leave out."""
    if not revision.is_empty:
        with patch(store, revision) as file:
            shutil.move(file, f"{stem}.patch")
    return Bundles(store, revision, by, stem, whole_history).write() if revision.heads or whole_history else []


@contextmanager
def tar(store: Store, frozen: Frozen, by: Authorship) -> Iterator[Path]:
    """A file with all that `save` writes, with whole histories, and with a list of anything that is left out."""
    with tempfile.TemporaryDirectory(dir=store.git.folder, prefix="scratch-") as scratch:
        folder, archive = Path(scratch, "files"), Path(scratch, "tar")
        folder.mkdir()
        if left := [*not_saved(frozen), *save(store, frozen.revision, by, folder / "draft", whole_history=True)]:
            (folder / "draft.left-out.txt").write_bytes(lines(map(printable, left)))
        with tarfile.open(archive, "w") as written:
            for each in sorted(folder.iterdir()):
                written.add(each, each.name)
        yield archive


def not_saved(frozen: Frozen) -> list[str]:
    """What the draft holds beside its revision."""
    return [*sorted({*frozen.ignored, *frozen.left}), *(f"what cannot land ({note[:-1]})" for note in frozen.notes)]


def _commit(git: Plumbing, store: Store, files: dict[str, Version | None]) -> str:
    """A commit of just these files. An earlier version that was too large to keep counts as absent."""
    with open(git.own / "script", "w+b") as script:
        script.write(b"commit refs/heads/side\ncommitter Seatwarden <> 0 +0000\ndata 0\ndeleteall\n")
        for path, version in files.items():
            if version and (version.pack or version.mode == LINK):
                target = os.fsencode(version.content) if version.mode == LINK else b""
                script.write(
                    b"M %o inline %b\ndata %d\n%b" % (version.mode, quoted(path), len(target) or version.size, target)
                )
                script.writelines([*blobs.blocks(store.blobs, version), b"\n"])
        script.seek(0)
        git.run("fast-import", "--quiet", "--force", given=script)
    return git.text("rev-parse", "refs/heads/side")


def _is_inert(item: Item) -> bool:
    if isinstance(item.content, str) and (item.content.startswith("/") or ".." in item.content.split("/")):
        return False
    # With a file called HEAD, git may take a folder for a repository and obey the files beside it.
    is_head = item.path.rpartition("/")[2].casefold() == "head"
    return not (floor.is_autorun(item.path) or is_head or item.status.st_size > MAX_FILE_BYTES)


def _copy(item: Item, folder: Path, earlier: dict[str, int]) -> None:
    for parent in reversed(list(parents(item.path))):
        if parent in earlier and not entries.is_folder(entries.inspect(folder, parent)):
            entries.remove(folder, parent)
        with suppress(FileExistsError):
            entries.make_folder(folder, parent)
    if entries.is_folder(entries.inspect(folder, item.path)):
        for inner in [path for path in earlier if path.startswith(f"{item.path}/")]:
            _remove(folder, inner, within=item.path)
    entries.remove(folder, item.path)
    if isinstance(item.content, str):
        entries.write_link(folder, item.path, item.content)
    else:
        data = [item.content] if isinstance(item.content, bytes) else read_blocks(item.content, item.status.st_size)
        entries.write_file(folder, item.path, entries.Entry(entries.Type.FILE), data)


def _remove(folder: Path, path: str, within: str = "") -> None:
    """With the folders that it leaves empty."""
    with suppress(OSError):
        entries.remove(folder, path)
        for parent in parents(path):
            if parent.startswith(within) and entries.is_folder(entries.inspect(folder, parent)):
                entries.remove(folder, parent)
