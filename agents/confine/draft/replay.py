"""Puts a draft's commits on top of what the workspace's branch has become, without a working tree.

Each commit keeps its author, times and message. The work grows with the paths that changed, not with the repository.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agents.confine.draft import history
from agents.confine.draft.history import Blob, Commit, Edit
from agents.confine.draft.merging import merge_text
from agents.confine.draft.plumbing import Plumbing, quoted
from agents.confine.draft.walking import folders_of, parents
from agents.confine.rehearsal.git import is_blob

_FILE_MODES = ("100644", "100755")
_REF = "refs/heads/replayed"


@dataclass
class Replayer:
    # A scratch repository that has the objects of both sides.
    git: Plumbing
    # A path's bytes in the draft's base, which may hold work that the operator had not committed.
    started_from: Callable[[str], bytes | None]
    # Where the two sides conflict, the workspace's stays, and the path is listed here.
    conflicts: set[str] = field(default_factory=set)

    def rebase(self, base: str, head: str, onto: str) -> str:
        """The commit that has what `head` adds to `base`, on top of `onto`."""
        if onto == base and self.git.is_ancestor(base, head):
            return head
        chain = history.commits(self.git, head, base, onto, first_parents=True)
        if not chain:
            return onto
        start = next(iter(chain[0].parents), "")
        if self.git.is_ancestor(base, onto) and self.git.is_ancestor(onto, head):
            return head
        if not self.git.is_ancestor(base, start):
            # The agent has rewritten commits that the workspace has, and those stay as they are.
            message = b"\n".join(commit.message for commit in chain)
            chain = [replace(chain[-1], parents=[], message=message, edits=history.difference(self.git, base, head))]
            start = base
        differing = {edit.path: edit.new for edit in history.difference(self.git, start, onto)}
        met: set[str] = set()
        script = [self._replayed(commit, differing, met) for commit in chain]
        if not any(script):
            return onto
        self.git.run("fast-import", "--quiet", "--force", given=_reset(onto) + b"".join(script))
        return self.git.text("rev-parse", _REF)

    def merge(self, edit: Edit, ours: Blob | None, *, is_first: bool = True) -> Blob | None:
        """The edit, made to the workspace's version of its path."""
        old, new = edit.old, edit.new
        if ours in (old, new):
            return new
        if ours and new and all(each.mode in _FILE_MODES for each in (old, ours, new) if each):
            mode = ours.mode if old and old.mode == new.mode else new.mode
            if new.name in (ours.name, old and old.name) or ours.name == (old and old.name):
                return Blob(mode, ours.name if new.name == (old and old.name) else new.name)
            texts = dict(self.git.contents(each.name for each in (old, ours, new) if each))
            base, sides = texts.get(old.name) if old else b"", (texts.get(ours.name), texts.get(new.name))
            data, is_clean = merge_text(self.git, base, *sides)
            # The agent may have committed the operator's unfinished work, which the operator has since built on too.
            if not is_clean and is_first and (unfinished := self.started_from(edit.path)):
                if b"\r\n" not in (sides[1] or b""):
                    # Git stores other line ends than the working tree has.
                    unfinished = unfinished.replace(b"\r\n", b"\n")
                if is_blob(unfinished, ours.name):
                    return Blob(mode, new.name)
                data, is_clean = merge_text(self.git, unfinished, *sides)
            if not is_clean:
                self.conflicts.add(edit.path)
                data, _ = merge_text(self.git, base, *sides, "--ours")
            return ours if data is None else Blob(mode, self.git.add_blob(data))
        self.conflicts.add(edit.path)
        return ours

    def without_clashes(self, writes: dict[str, Blob | None], present: Iterable[str]) -> dict[str, Blob | None]:
        """Git would silently put a file in the place of the workspace's folder, or the reverse."""
        files = {path for path in present if writes.get(path, True)}
        folders = folders_of(files)
        clashing = {
            path for path, blob in writes.items() if blob and (path in folders or not files.isdisjoint(parents(path)))
        }
        self.conflicts |= clashing
        return {path: blob for path, blob in writes.items() if path not in clashing}

    def _replayed(self, commit: Commit, differing: dict[str, Blob | None], met: set[str]) -> bytes:
        """`differing` has each path whose replayed version may not be the original's, and is kept up to date."""
        ours = {edit.path: differing.get(edit.path, edit.old) for edit in commit.edits}
        merged = {edit.path: self.merge(edit, ours[edit.path], is_first=edit.path not in met) for edit in commit.edits}
        writes = {path: blob for path, blob in merged.items() if blob != ours[path]}
        writes = self.without_clashes(writes, (path for path, blob in differing.items() if blob))
        differing |= {
            edit.path: now
            for edit in commit.edits
            if (now := writes.get(edit.path, ours[edit.path])) != edit.new or edit.path in differing
        }
        met.update(ours)
        # The workspace has all of it already.
        if commit.edits and not writes and len(commit.parents) < 2:
            return b""
        return _script(commit, commit.parents[1:], writes)


def _reset(onto: str) -> bytes:
    return f"reset {_REF}\n{f'from {onto}' if onto else ''}\n".encode()


def _script(commit: Commit, merged: Sequence[str], writes: Mapping[str, Blob | None]) -> bytes:
    rows = [f"commit {_REF}".encode(), b"author " + commit.author, b"committer " + commit.committer]
    rows += [b"encoding " + commit.encoding] if commit.encoding else []
    rows += [b"data %d\n%b" % (len(commit.message), commit.message), *(f"merge {name}".encode() for name in merged)]
    rows += [b"D " + quoted(path) for path, blob in writes.items() if not blob]
    rows += [f"M {blob.mode} {blob.name} ".encode() + quoted(path) for path, blob in writes.items() if blob]
    return b"\n".join([*rows, b"", b""])
