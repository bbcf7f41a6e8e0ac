"""Makes one commit of what a revision has left uncommitted, so that a branch or a bundle holds all of the revision."""

import os
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from agents.confine.draft import base, blobs, history, settings
from agents.confine.draft.blobs import LINK, Version
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.lfs import Pointer
from agents.confine.draft.plumbing import Plumbing, zero_ended
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.draft.walking import folders_of, tree_of
from agents.confine.journal import Stored
from agents.confine.paths import printable
from agents.errors import Conflict, Invalid

MAX_NAME_LENGTH = 200
# The settings that decide what git stores of a file, apart from filters.
_STORING = ("core.autocrlf", "core.eol", "core.filemode")
_INDEX_ROW = re.compile(r"([^\0]+)\0.*\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+).*\n")
_ATTRIBUTES = "core.attributesfile"


@dataclass(frozen=True)
class Authorship:
    message: str = "Add uncommitted work"
    # The author, unless the operator's settings name one.
    seat: str = "agent"


def ref_named(git: Plumbing, branch: str) -> str:
    ref = f"refs/heads/{branch}"
    is_plain = branch.isprintable() and len(branch) <= MAX_NAME_LENGTH and branch != "HEAD" and branch[:1] != "-"
    if not is_plain or git.attempt("check-ref-format", ref).returncode:
        raise Invalid("bad_branch", "branch: git allows no such name. Choose one like `fix/login`.")
    return ref


@dataclass
class Rest:
    """What a revision has left uncommitted in the repository whose working tree has the prefix `tree`."""

    store: Store
    revision: Revision
    tree: str = ""
    # The commit to record for each submodule, by its path in the workspace.
    submodules: Mapping[str, str] = field(default_factory=dict)
    # The Git LFS objects that `commit` has pointed to.
    large_files: dict[Pointer, Stored] = field(default_factory=dict)

    def commit(self, git: Plumbing, by: Authorship, target: GitFolder | None) -> str:
        """A commit in the scratch repository `git` with the revision's files, which is its head if that has them."""
        head = self.revision.heads_in(self.tree).head
        operators = settings.of(self.store.workspace / self.tree)
        options = self._options(git, operators, target)
        git.run("read-tree", head or "--empty")
        files = {name: pair.after for path, pair in self.revision.files.items() if (name := self._own(path))}
        _write(git, self.store, self._attributes(files) | files)
        filters = _filters(git, options, files)
        committed = self._as_committed(git, head) if {*filters.values()} - {"lfs"} else ()
        for path, name in filters.items():
            if name == "lfs":
                self._point(git, path, files[path])
            elif path in committed:
                del files[path]
            else:
                # A file that a filter stores, as git-crypt does, can only be committed where that filter runs.
                raise _uncommittable(self.tree + path, "goes through a git filter")
        gone = [path for path, version in files.items() if not version]
        git.run("update-index", "--force-remove", "-z", "--stdin", given=zero_ended(gone))
        present = zero_ended(filter(files.get, files))
        git.run(*options, "update-index", "--add", "--replace", "-z", "--stdin", given=present)
        links = {name: commit for path, commit in self.submodules.items() if (name := self._own(path))}
        if rows := [f"{history.SUBMODULE} {commit}\t{name}" for name, commit in links.items()]:
            git.run("update-index", "-z", "--index-info", given=zero_ended(rows))
        tree = git.text("write-tree", "--missing-ok")
        edits = history.difference(git, head, tree)
        for edit in edits:
            if edit.old and edit.old.mode == history.SUBMODULE and edit.path not in links:
                raise _uncommittable(self.tree + edit.path, "is a submodule with changed files")
        if not edits:
            return head
        name = operators.get("user.name") or by.seat
        email = operators.get("user.email") or f"{by.seat}@seatwarden.invalid"
        identity = ("-c", f"user.name={name}", "-c", f"user.email={email}")
        message = by.message.replace("\0", "").strip().encode(errors="replace") + b"\n"
        return git.text(*identity, "commit-tree", *(("-p", head) if head else ()), tree, given=message)

    def _own(self, path: str) -> str:
        """The path within this repository, or "" if it is another's."""
        return path.removeprefix(self.tree) if tree_of(path, self.store.origin.inner) == self.tree else ""

    def _options(self, git: Plumbing, operators: dict[str, str], target: GitFolder | None) -> list[str]:
        with nullcontext() if target else suppress(OSError):
            # A bundle has no target, and the workspace may be gone.
            source = target or GitFolder.of(self.store.upper, self.tree, is_draft=True)
            if source and (attributes := source.repository.read("info/attributes")):
                (git.own / "info/attributes").write_bytes(attributes)
        chosen = {key: operators[key] for key in _STORING if key in operators}
        file = settings.named_file(operators, self.store.workspace / self.tree, _ATTRIBUTES, "attributes")
        return [word for key, value in (chosen | {_ATTRIBUTES: str(file)}).items() for word in ("-c", f"{key}={value}")]

    def _attributes(self, files: Mapping[str, Version | None]) -> dict[str, Version | None]:
        """The files that say how these are stored. The operator may not have committed them yet."""
        current = base.load(self.store)
        names = (".gitattributes", *(f"{folder}/.gitattributes" for folder in folders_of(files)))
        return {name: current.version(self.tree + name) for name in names}

    def _as_committed(self, git: Plumbing, head: str) -> set[str]:
        """The files that the draft's git would take for unchanged without running a filter: by their size and time."""
        own = GitFolder.of(self.store.upper, self.tree, is_draft=True)
        if not (own and head):
            return set()
        with git.scratch() as asked:
            own.write_index(asked.own)
            staged = os.fsdecode(asked.run("diff-index", "--cached", "--name-only", "-z", head)).split("\0")
            rows = _INDEX_ROW.findall(os.fsdecode(asked.run("ls-files", "--debug", "-z")))
        found = set()
        for path, seconds, nanoseconds, size in rows:
            with suppress(OSError):
                status = self.tree + path in self.revision.files and os.lstat(f"{self.store.upper}/{self.tree}{path}")
                if status and (status.st_size, *divmod(status.st_mtime_ns, 10**9)) == (
                    int(size),
                    int(seconds),
                    int(nanoseconds),
                ):
                    found.add(path)
        return found.difference(staged)

    def _point(self, git: Plumbing, path: str, version: Version | None) -> None:
        """As Git LFS does, which leaves an empty file and a pointer as they are."""
        assert version
        if version.size and not Pointer.parse(blobs.read(self.store.blobs, version) or b""):
            pointer = Pointer.to(version)
            (git.folder / path).write_bytes(pointer.text)
            self.large_files[pointer] = Stored(self.store.blobs, version.pack, version.start)


def _filters(git: Plumbing, options: list[str], files: Mapping[str, Version | None]) -> dict[str, str]:
    """The name of the filter, for each file that has one."""
    given = zero_ended(path for path, version in files.items() if version and version.mode != LINK)
    answers = os.fsdecode(git.run(*options, "check-attr", "-z", "--stdin", "filter", given=given)).split("\0")
    rows = zip(answers[::3], answers[2::3], strict=False)
    return {path: name for path, name in rows if name not in ("unspecified", "unset")}


def _write(git: Plumbing, store: Store, files: Mapping[str, Version | None]) -> None:
    """Links come last, so that nothing is written through one."""
    present = [(path, version) for path, version in files.items() if version]
    for path, _ in present:
        (git.folder / path).parent.mkdir(parents=True, exist_ok=True)
    for path, version in sorted(present, key=lambda pair: pair[1].mode == LINK):
        if version.mode == LINK:
            (git.folder / path).symlink_to(version.content)
        else:
            with open(
                os.open(git.folder / path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, version.mode & 0o700), "wb"
            ) as file:
                file.writelines(blobs.blocks(store.blobs, version))


def _uncommittable(path: str, cause: str) -> Conflict:
    advice = "Have the agent commit it, or land the draft as it is."
    return Conflict("uncommittable", f"{printable(path)} {cause}, so it cannot be put on a branch here. {advice}")
