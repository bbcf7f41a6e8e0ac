"""One git folder, read as git would understand it: its refs, worktrees, indexes and reflogs.

It only reads files, and follows no link. Nothing that a repository's settings name is run.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from agents.confine import git_layout
from agents.confine.entries import Entry, is_folder
from agents.confine.gitdb import index
from agents.confine.gitdb.stack import Stack
from agents.confine.projection import Projection

STASH_LOG = "logs/refs/stash"
TABLES = "reftable/tables.list"
OPERATIONS = frozenset({"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "BISECT_LOG"})
# While HEAD is detached for a rebase or a bisection, these name the branch that git will return to.
RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
MAX_DIGESTS_KEPT = 256
_PACKED = re.compile(r"^([0-9a-f]{40,64}) (refs/.+)$", re.MULTILINE)
_NOTE = re.compile(rf"{git_layout.WORKTREE.pattern}[A-Z_-]+")
_SHA256 = re.compile(r"^[ \t]*objectformat[ \t]*=[ \t]*sha256", re.MULTILINE | re.IGNORECASE)
# Of the indexes seen lately, by the hash of their bytes. Parsing a large one takes far longer than hashing it.
_digests: dict[str, str] = {}


class Fact(StrEnum):
    """Something about a repository that a change can depend on. The value says what it is, of a given subject."""

    VALUE = "{}"
    CHECKED_OUT = "Where {} is checked out"
    ENTRIES = "What is staged in {}"
    OPERATION = "The merge or rebase in progress at {}"
    STASHES = "The list of stashes in {}"


@dataclass(frozen=True)
class Repository:
    files: Projection
    root: Path
    # The git folder's path with a slash at its end, or "" if it is the root.
    prefix: str

    def exists(self) -> bool:
        return self.read("HEAD") is not None and is_folder(self.inspect("objects"))

    def inspect(self, name: str) -> Entry | None:
        return self.files.inspect(self.root, self.prefix + name)

    def read(self, name: str) -> bytes | None:
        return self.files.read(self.root, self.prefix + name)

    def text(self, name: str) -> str:
        return os.fsdecode(self.read(name) or b"")

    def names(self, folder: str) -> set[str]:
        return self.files.names(self.root, (self.prefix + folder).rstrip("/") or ".")

    def lines(self, name: str) -> list[str]:
        return [line for line in self.text(name).split("\n") if line]

    def log(self, name: str) -> list[str]:
        """A reflog's entries, oldest first. Each begins with the old id and the new one."""
        if not self.has_reftable:
            # `git gc` puts a tab after an entry that has no message.
            return [line.removesuffix("\t") for line in self.lines(name)]
        worktree, ref = git_layout.split(git_layout.ref_of_log(name))
        return list(self.stacks[worktree].logs.get(ref, {}).values()) if worktree in self.stacks else []

    @cached_property
    def worktrees(self) -> list[str]:
        """The prefix of each worktree's own files."""
        return ["", *(f"worktrees/{name}/" for name in sorted(self.names("worktrees")))]

    @cached_property
    def has_reftable(self) -> bool:
        return self.read(TABLES) is not None

    @cached_property
    def id_bytes(self) -> int:
        return 32 if _SHA256.search(self.text("config")) else 20

    @cached_property
    def refs(self) -> dict[str, str]:
        """Every ref and HEAD of every worktree, by the path of its loose file, with the text of that file."""
        if self.has_reftable:
            found = ((own + name, ref.value) for own, stack in self.stacks.items() for name, ref in stack.refs.items())
            # A table can hold any name too. Those in capitals are git's notes, such as CHERRY_PICK_HEAD.
            named = {name: value for name, value in found if value is not None}
            return {name: value for name, value in named.items() if git_layout.is_ref(name) or _NOTE.fullmatch(name)}
        # Git packs a ref before it removes the loose file, so in this order none is missed.
        loose = dict(pair for own in self.worktrees for top in ("HEAD", "refs") for pair in self._loose(own + top))
        # A command can write any name into `packed-refs`, and the name is then used as a path.
        return {name: value for name, value in (self.packed | loose).items() if git_layout.is_ref(name)}

    @cached_property
    def stacks(self) -> dict[str, Stack]:
        return {worktree: self._stack(worktree) for worktree in self.worktrees} if self.has_reftable else {}

    @cached_property
    def packed(self) -> dict[str, str]:
        return {name: value for value, name in _PACKED.findall(self.text("packed-refs"))}

    def gitlinks(self) -> dict[str, str]:
        """The commits that the repository around this one has staged for its submodules, which are as good as refs."""
        outer, is_submodule, _ = f"/{self.prefix}".rpartition("/modules/")
        around = replace(self, prefix=f"{outer}/".removeprefix("/") if is_submodule else ".git/")
        staged = around.index("index") if self.prefix not in ("", ".git/") else None
        rows = staged.submodules() if staged else ()
        return {f"the submodule {os.fsdecode(row.path)}": row.blob.hex() for row in rows}

    def branch(self, worktree: str) -> str:
        """The ref that a worktree has checked out, or "" if its HEAD is detached."""
        head = self.refs.get(f"{worktree}HEAD", "")
        return head.removeprefix("ref: ") if head.startswith("ref: ") else ""

    def index(self, name: str, data: bytes | None = None) -> index.Index | None:
        """The index of that name, or with `data` another version of it."""
        worktree, _ = git_layout.split(name)
        return index.parse(data or self.read(name) or b"", self.id_bytes, lambda shared: self.read(worktree + shared))

    def entries(self, name: str, data: bytes | None = None) -> str:
        """A digest of what an index means. One that cannot be understood goes by its bytes."""
        if (data := data or self.read(name)) is None:
            return index.Index().digest()
        version = hashlib.sha256(data).hexdigest()
        if (digest := _digests.get(version)) is None:
            if (parsed := self.index(name, data)) is None:
                return version
            if len(_digests) >= MAX_DIGESTS_KEPT:
                _digests.clear()
            digest = _digests[version] = parsed.digest()
        return digest

    def fact(self, fact: Fact, subject: str) -> str:
        match fact:
            case Fact.VALUE:
                return self.refs.get(subject, "")
            case Fact.CHECKED_OUT:
                return " ".join(f"{own}HEAD" for own, branches in self._in_use.items() if subject in branches)
            case Fact.ENTRIES:
                return self.entries(subject)
            case Fact.OPERATION:
                own, _ = git_layout.split(subject)
                files = self.names(own)
                return " ".join(name for name in sorted(OPERATIONS) if name in files or own + name in self.refs)
            case Fact.STASHES:
                return " ".join(name for line in self.log(subject) for name in line.split(" ")[1:2])

    @cached_property
    def _in_use(self) -> dict[str, set[str]]:
        in_use = {}
        for worktree in self.worktrees:
            awaited = (self.text(worktree + name).strip().removeprefix("refs/heads/") for name in RETURNS_TO)
            in_use[worktree] = {self.branch(worktree), *(f"refs/heads/{name}" for name in awaited)}
        return in_use

    def _loose(self, top: str) -> Iterator[tuple[str, str]]:
        unread = [top]
        while unread:
            name = unread.pop()
            if (content := self.read(name)) is None:
                unread += (f"{name}/{child}" for child in self.names(name))
            else:
                yield name, os.fsdecode(content).removesuffix("\n")

    def _stack(self, worktree: str) -> Stack:
        names = [name for name in self.text(worktree + TABLES).split() if "/" not in name and name != ".."]
        tables = {name: self.read(f"{worktree}reftable/{name}") or b"" for name in names}
        return Stack(self.prefix + worktree + TABLES, tables)
