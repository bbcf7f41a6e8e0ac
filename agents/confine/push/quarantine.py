"""A repository for the objects of one push, on which git runs only inside the sandbox.

Git has hashed every object in it, so an id there proves its content. The agent's own repositories lend what the push
builds on, but they are never believed: what is borrowed is hashed again, and a forged object just gets another id.
"""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

from agents.confine.draft import history
from agents.confine.draft.plumbing import GitRefused, Plumbing, lines
from agents.confine.sandbox import process
from agents.confine.sandbox.view import HOME, SYSTEM_PATH, Overlay, View
from agents.confine.sandbox.watchdog import GIB, ExceededLimit, Limits
from agents.confine.stopping import NEVER_STOPPED
from agents.errors import Refused

MAX_SECONDS = 120
MAX_MEMORY_BYTES = GIB
MAX_LISTING_BYTES = 64 << 20
MAX_LENDERS = 200
SMALLER = "Nothing was sent. Push fewer or smaller commits at a time."

_SETTINGS = "[core]\nbigFileThreshold = 32m\ndeltaBaseCacheLimit = 32m\nmultiPackIndex = false\n[pack]\nthreads = 1\n"
# The exit code and the complaint follow the output, since the sandbox has one stream for both.
_SCRIPT = """
set -o pipefail; ulimit -d {kilobytes}
lent() {{ GIT_DIR=$HOME/lent/.git git "$@"; }}
( {line} ) <{given} 2>/tmp/complaint || {{ code=$?; printf '\\0'; tail -n 1 /tmp/complaint | head -c 300; exit $code; }}
"""
_LENDERS = '"$HOME/lent/.git/objects/info/alternates"'
_FIND_LENDERS = f"""
xargs -0 sh -c 'find "$@" "(" -name node_modules -o -name site-packages ")" -prune \
    -o -type d -path "*.git/*objects" -prune -print' sh |
head -n {MAX_LENDERS} >{_LENDERS}
"""
# Git checks the hash of each base that it adds to a thin pack.
_RECEIVE = """
name=$(lent index-pack --stdin --fix-thin | cut -f 2) &&
rm -f "$GIT_DIR/objects/pack/pack-$name".{pack,idx} &&
ln "$HOME/lent/.git/objects/pack/pack-$name".{pack,idx} "$GIT_DIR/objects/pack" &&
git show-index <"$GIT_DIR/objects/pack/pack-$name.idx" | cut -d ' ' -f 1,2 | sed -E 's/(.*) (.*)/\\2 \\1/' |
git cat-file --batch-check='%(objectname) %(objecttype) %(objectsize) %(rest)'
"""
_COPY = "lent pack-objects --quiet --window=0 --stdout | git index-pack --stdin"
# Commits can be read without the bases of a thin pack.
_PARENTS = """
git init --quiet --bare --template= --object-format=$(git rev-parse --show-object-format) "$HOME/loose" || exit
export GIT_DIR=$HOME/loose
git unpack-objects -q -r
git cat-file --batch-all-objects --batch-check='%(objecttype) %(objectname)' | sed -n 's/^commit //p' |
git rev-list --no-walk=unsorted --parents --stdin
"""


class Stored(NamedTuple):
    type: str
    size: int


@dataclass(frozen=True)
class Quarantine(Plumbing):
    # The folders in which the agent's repositories may lie.
    places: tuple[Path, ...] = ()
    deadline: float = 0

    @classmethod
    def open(cls, folder: Path, object_format: str, places: Iterable[Path], shallow: Iterable[str]) -> "Quarantine":
        """In `folder/home`. Its commands start in `folder`, which they cannot write to."""
        own = Plumbing.make(folder / "home", object_format, ())
        for git in (own, Plumbing.make(own.folder / "lent", object_format, (), lines(shallow))):
            (git.own / "config").write_text((git.own / "config").read_text() + _SETTINGS)
        made = cls(own.folder, object_format, tuple(filter(Path.is_dir, places)), time.monotonic() + MAX_SECONDS)
        made.shell(_FIND_LENDERS, b"\0".join(map(os.fsencode, made.places)), may_fail=True)
        return made

    def receive(self, pack: Path) -> dict[str, Stored]:
        """Take in the pack, and return the objects that it holds itself."""
        end = pack.stat().st_size - len(self.no_object) // 2
        rows = (line.split() for line in self.shell(_RECEIVE, pack).decode().splitlines())
        return {name: Stored(kind, int(size)) for name, kind, size, offset in rows if int(offset) < end}

    def parents_beyond(self, pack: Path) -> set[str]:
        """The commits that the pack builds on. It need not be complete."""
        rows = [line.split() for line in self.shell(_PARENTS, pack).decode().splitlines()]
        return {parent for row in rows for parent in row[1:]} - {row[0] for row in rows}

    def lend(self, pack: Path) -> None:
        """Borrow from this pack from now on, and no longer from the agent's repositories."""
        self.shell(f": >{_LENDERS}; lent index-pack --stdin", pack)

    def ask_lenders(self, *arguments: str, given: bytes = b"") -> list[str]:
        """The lines that git prints among the lenders, until it fails. They are only a hint of what to borrow."""
        printed = self.shell(shlex.join(["lent", *arguments]), given, may_fail=True)
        return printed.decode(errors="replace").splitlines()

    def borrow(self, names: Iterable[str]) -> None:
        """Copy in those of the objects that a lender has."""
        if wanted := lines(names):
            self.shell(f"lent cat-file --batch-check='%(objectname)' | sed '/ /d' | {_COPY}", wanted)

    def borrow_small(self, names: Iterable[str], max_bytes: int) -> None:
        if wanted := lines(names):
            small = f'while read -r name size; do [ "$size" -le {max_bytes} ] && echo "$name"; done; true'
            self.shell(f"lent cat-file --batch-check='%(objectname) %(objectsize)' | ({small}) | {_COPY}", wanted)

    def borrow_trees(self, commits: Iterable[str]) -> None:
        if wanted := lines(commits):
            listing = "rev-list --no-walk --objects --no-object-names --filter=blob:none --missing=allow-any --stdin"
            self.shell(f"lent {listing} | {_COPY}", wanted)

    def blobs_at(self, commits: Iterable[str], paths: Collection[str]) -> list[tuple[str, str]]:
        """The id and the path of what each commit has at these paths."""
        found = (edit for commit in dict.fromkeys(commits) if paths for edit in history.difference(self, "", commit))
        return list({(edit.new.name, edit.path): None for edit in found if edit.new and edit.path in paths})

    def attempt(
        self,
        *arguments: str,
        given: bytes | IO[bytes] = b"",
        variables: Mapping[str, str] | None = None,
        accepting: Sequence[int] = (0, 1),
    ) -> subprocess.CompletedProcess[bytes]:
        line = shlex.join(["env", *map("=".join, (variables or {}).items()), "git", *arguments])
        printed = bytearray()
        code = self.stream(line, given if isinstance(given, bytes) else given.read(), printed.extend)
        return subprocess.CompletedProcess(arguments, code, _output(arguments[0], printed, code, code in accepting))

    def shell(self, line: str, given: bytes | Path, *, may_fail: bool = False) -> bytes:
        printed = bytearray()
        code = self.stream(line, given, printed.extend)
        return _output("index-pack", printed, code, may_fail)

    def stream(
        self, line: str, given: bytes | Path, output: Callable[[bytes], None], max_bytes: int = MAX_LISTING_BYTES
    ) -> int:
        """Run a shell line, in which `git` is this repository and `lent` the lenders. Returns its exit code."""
        stage = self.folder.parent
        if isinstance(given, bytes):
            (stage / "input").write_bytes(given)
        name = "input" if isinstance(given, bytes) else given.name
        variables = {"PATH": SYSTEM_PATH, "HOME": HOME, "GIT_DIR": f"{HOME}/.git", "GIT_CONFIG_NOSYSTEM": "1"}
        ended = process.run(
            View(stage, (Overlay(stage),), variables, home=self.folder, borrowed=self.places),
            _SCRIPT.format(kilobytes=MAX_MEMORY_BYTES >> 10, line=line.strip(), given=shlex.quote(name)),
            seconds=self.deadline - time.monotonic(),
            limits=replace(Limits(), memory=2 * MAX_MEMORY_BYTES, output=max_bytes),
            cancelled=NEVER_STOPPED,
            output=output,
        )
        if excess := ended.excess:
            cause = "listed too many files or objects" if excess is ExceededLimit.OUTPUT else excess
            raise Refused("push_too_large", f"The push is too large to check: git {cause}. {SMALLER}")
        return ended.exit_code


def _output(command: str, printed: bytearray, code: int, may_fail: bool) -> bytes:
    if not code:
        return bytes(printed)
    output, _, complaint = bytes(printed).rpartition(b"\0")
    if not may_fail:
        raise GitRefused(command, complaint.decode(errors="replace"))
    return output
