"""Takes a draft's commits into Seatwarden's own repository, and reads commits there.

Git reads a draft's objects only inside the sandbox, from a blank repository, so the draft's settings and hooks have no
say. What comes out is a pack, which is checked as strictly as one from a stranger's server.
"""

import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from agents.confine.draft.plumbing import GitRefused, Plumbing, lines
from agents.confine.draft.store import Store
from agents.confine.sandbox.process import NotStarted, run
from agents.confine.sandbox.view import SYSTEM_PATH, Overlay, View
from agents.confine.sandbox.watchdog import Limits
from agents.confine.stopping import NEVER_STOPPED

MAX_COMMITS = 1000
MAX_EDITS = 200_000
MAX_PACK_BYTES = 1 << 30
MAX_PACK_SECONDS = 120
SUBMODULE = "160000"

_BLANK = "/tmp/blank"
_RAW = ("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames")
_ROW = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0|(\w+)\0")


class Blob(NamedTuple):
    mode: str
    name: str


class Edit(NamedTuple):
    path: str
    old: Blob | None
    new: Blob | None


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    # Each is a name, an address and a time, as git stores them.
    author: bytes
    committer: bytes
    message: bytes
    # Against its first parent.
    edits: list[Edit]
    encoding: bytes = b""
    # The prefix of its repository's working tree.
    tree: str = ""


def fetch(store: Store, head: str, known: str, tree: str = "") -> None:
    """Bring the draft's commit `head`, and all that it leads to, into `store.git`. Raises `GitRefused`."""
    git = store.git
    if not head or git.run("cat-file", "--batch-check=%(objecttype)", given=lines([head])) == b"commit\n":
        return
    files = {"HEAD": "ref: refs/heads/none\n", "config": (git.own / "config").read_text(), "refs/.keep": ""}
    files |= {"wanted": "".join(f"{name}\n" for name in (head, known and f"^{known}") if name)}
    files |= {"shallow": git.shallow.decode()} if git.shallow else {}
    lenders = tuple(folder for folder in (git.objects, *store.shared_objects_in(tree)) if folder.is_dir())
    # Git's list of other places cannot hold every character, so they go by links with plain names.
    places = {f"LENDER{number}": str(folder) for number, folder in enumerate(lenders)}
    variables = {"GIT_DIR": _BLANK, "GIT_OBJECT_DIRECTORY": f"{store.git_folder(tree)}objects"}
    variables["GIT_NO_LAZY_FETCH"] = "1"
    variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = ":".join(f"/tmp/{name}" for name in places)
    view = View(
        store.folder,
        (Overlay(store.upper),),
        {"PATH": SYSTEM_PATH, **variables, **places},
        {f"{_BLANK}/{name}": text for name, text in files.items()},
        borrowed=lenders,
    )
    links = "".join(f'ln -s "${name}" /tmp/{name}; ' for name in places)
    command = f"exec 2>/dev/null; cd {_BLANK}; {links}git pack-objects --revs --quiet --threads=1 --stdout <wanted"
    with tempfile.TemporaryFile(dir=store.folder) as pack:
        try:
            ending = run(
                view,
                command,
                seconds=MAX_PACK_SECONDS,
                limits=Limits(output=MAX_PACK_BYTES),
                cancelled=NEVER_STOPPED,
                output=lambda chunk: pack.writelines([chunk]),
            )
        except NotStarted as problem:
            raise GitRefused("pack-objects", f"the sandbox did not start: {problem.complaint}") from problem
        if ending.exit_code or ending.excess:
            raise GitRefused("pack-objects", "they are too large" if ending.excess else "objects are missing or broken")
        pack.seek(0)
        # In a partial clone, that all objects are there or promised is checked as the commits land.
        checks = "--fsck-objects" if store.origin.is_partial else "--strict"
        git.run("index-pack", "--stdin", checks, "--threads=1", given=pack)


@lru_cache(maxsize=8)
def commits(git: Plumbing, head: str, *known: str, first_parents: bool = False) -> list[Commit]:
    """Those that `head` has and the known ones lack, oldest first. The list is shared, and is not to be changed."""
    if not head or head in known:
        return []
    options = ["--topo-order", "--reverse", f"--max-count={MAX_COMMITS + 1}", *["--first-parent"] * first_parents]
    listing = git.text("rev-list", "--parents", *options, head, *(f"^{name}" for name in known if name), "--")
    rows = [line.split() for line in listing.splitlines()]
    if len(rows) > MAX_COMMITS:
        raise GitRefused("rev-list", f"there are over {MAX_COMMITS:,} commits")
    edits = _edits(git.run(*_RAW, "--root", "--stdin", given=lines(" ".join(row[:2]) for row in rows)))
    texts = dict(git.contents(row[0] for row in rows))
    return [parse_commit(row[0], row[1:], texts.get(row[0], b""), edits.get(row[0], [])) for row in rows]


def difference(git: Plumbing, old: str, new: str) -> list[Edit]:
    """Between two commits or trees, where "" is none."""
    empty = hashlib.new(git.object_format, b"tree 0\0").hexdigest()
    return [] if old == new else _edits(git.run(*_RAW, old or empty, new or empty, "--")).get("", [])


@lru_cache(maxsize=8)
def total(git: Plumbing, base_head: str, head: str) -> list[Edit]:
    """The sum of a revision's commits, which are named by their ids. The list is shared, and is not to be changed."""
    return difference(git, base_head, head)


def _edits(printed: bytes) -> dict[str, list[Edit]]:
    """By commit."""
    if printed.count(b"\0") > 2 * MAX_EDITS:
        raise GitRefused("diff-tree", f"over {MAX_EDITS:,} files change")
    found: dict[str, list[Edit]] = {}
    commit = ""
    for row in _ROW.findall(printed):
        old_mode, new_mode, old, new, path, heading = map(os.fsdecode, row)
        if heading:
            commit = heading
        else:
            sides = (Blob(mode, name) if int(mode) else None for mode, name in ((old_mode, old), (new_mode, new)))
            found.setdefault(commit, []).append(Edit(path, *sides))
    return found


def parse_commit(name: str, parents: list[str], text: bytes, edits: list[Edit]) -> Commit:
    if not text:
        raise GitRefused("cat-file", f"the commit {name[:12]} is too large")
    header, _, message = text.partition(b"\n\n")
    fields = {line.partition(b" ")[0]: line.partition(b" ")[2] for line in reversed(header.split(b"\n"))}
    author, committer, encoding = (fields.get(key, b"") for key in (b"author", b"committer", b"encoding"))
    return Commit(name, parents, author, committer, message, edits, encoding)
