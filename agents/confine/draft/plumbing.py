"""Runs git's plumbing in a repository that Seatwarden made, and that no agent or workspace can configure.

It borrows objects from other repositories, and never sees their settings, hooks or attributes.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from agents.confine.draft.blobs import MAX_TEXT_BYTES
from agents.confine.sandbox.view import SYSTEM_PATH
from agents.errors import Conflict

MAX_SECONDS = 300
# A few small objects can describe a tree with billions of files.
MAX_MEMORY_BYTES = 2 << 30
_LIMITED = f'ulimit -d {MAX_MEMORY_BYTES >> 10} 2>/dev/null; exec git "$@"'
_NOT_INSTALLED = 127
_ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "none",
}
_NO_ROOM = re.compile("No space left on device|Disk quota exceeded|Out of diskspace")
_SETTINGS = "[core]\nrepositoryformatversion = 1\ncommitGraph = false\nquotePath = false\nsafecrlf = false\n"


class GitRefused(Conflict):
    def __init__(self, command: str, complaint: str) -> None:
        self.complaint = " ".join(complaint.split())[:300] or "no reason given"
        self.lacks_room = bool(_NO_ROOM.search(complaint))
        super().__init__("git_failed", f"`git {command}` failed ({self.complaint}). Run `git fsck` in the workspace.")


@dataclass(frozen=True)
class Plumbing:
    # Holds the git folder `.git`, and as a working tree only what is put there for a question.
    folder: Path
    object_format: str

    @classmethod
    def make(cls, folder: Path, object_format: str, lenders: Iterable[Path], shallow: bytes = b"") -> "Plumbing":
        for name in ("objects/info", "objects/pack", "refs", "info"):
            (folder / ".git" / name).mkdir(parents=True)
        git = cls(folder, object_format)
        (git.own / "HEAD").write_text("ref: refs/heads/none\n")
        (git.own / "config").write_text(f"{_SETTINGS}[extensions]\nobjectformat = {object_format}\n")
        (git.objects / "info/alternates").write_bytes(b"".join(quoted(str(path)) + b"\n" for path in lenders))
        if shallow:
            (git.own / "shallow").write_bytes(shallow)
        return git

    def copy_to(self, folder: Path) -> None:
        """Make a repository with the same objects. It must lie as deep as this one, whose lenders may be relative."""
        copy = self.make(folder, self.object_format, (), self.shallow)
        (copy.objects / "info/alternates").write_bytes((self.objects / "info/alternates").read_bytes())
        for index in self.objects.glob("pack/pack-*.idx"):
            for file in (index.with_suffix(".pack"), index):
                os.link(file, copy.objects / "pack" / file.name)

    @property
    def own(self) -> Path:
        return self.folder / ".git"

    @property
    def objects(self) -> Path:
        return self.own / "objects"

    @property
    def no_object(self) -> str:
        return "0" * (64 if self.object_format == "sha256" else 40)

    def run(
        self,
        *arguments: str,
        given: bytes | IO[bytes] = b"",
        variables: Mapping[str, str] | None = None,
        accepting: Sequence[int] = (0,),
    ) -> bytes:
        return self.attempt(*arguments, given=given, variables=variables, accepting=accepting).stdout

    def attempt(
        self,
        *arguments: str,
        given: bytes | IO[bytes] = b"",
        variables: Mapping[str, str] | None = None,
        accepting: Sequence[int] = (0, 1),
    ) -> subprocess.CompletedProcess[bytes]:
        command = next(word for word in arguments if word != "-c" and "=" not in word)
        places = {"GIT_DIR": str(self.own), "GIT_WORK_TREE": str(self.folder)}
        try:
            ended = subprocess.run(
                ["/bin/sh", "-c", _LIMITED, "sh", *arguments],
                cwd=self.folder,
                env={**_ENVIRONMENT, **places, **(variables or {})},
                input=given if isinstance(given, bytes) else None,
                stdin=None if isinstance(given, bytes) else given,
                capture_output=True,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitRefused(command, "it took too long") from None
        if ended.returncode == _NOT_INSTALLED and b"not found" in ended.stderr:
            raise Conflict("no_git", "Drafts need git, which is not installed. Install it and try again.")
        if ended.returncode not in accepting:
            raise GitRefused(command, ended.stderr.decode(errors="replace"))
        return ended

    def text(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, given=given)).strip()

    def is_ancestor(self, older: str, newer: str) -> bool:
        """No commit at all, which is "", comes before every one."""
        if not older or not newer or older == newer:
            return not older or older == newer
        return not self.attempt("merge-base", "--is-ancestor", older, newer).returncode

    def sizes(self, names: Iterable[str]) -> dict[str, int]:
        """The size of each of the objects that exists."""
        printed = self.text("cat-file", "--buffer", "--batch-check", given=lines(names))
        rows = (line.split(" ") for line in printed.split("\n"))
        return {row[0]: int(row[2]) for row in rows if len(row) == 3}

    def contents(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each of the objects that exists and is not too large, read a few megabytes at a time."""
        wanted = set(names)
        sizes = self.sizes(wanted) if wanted else {}
        waiting = [name for name, size in sizes.items() if size <= MAX_TEXT_BYTES]
        while waiting:
            batch, room = [], 4 * MAX_TEXT_BYTES
            while waiting and room > 0:
                batch.append(waiting.pop())
                room -= sizes[batch[-1]]
            printed, at = self.run("cat-file", "--buffer", "--batch", given=lines(batch)), 0
            for name in batch:
                start = printed.index(b"\n", at) + 1
                at = start + sizes[name] + 1
                yield name, printed[start : at - 1]

    def add_blob(self, data: bytes) -> str:
        return self.text("hash-object", "-w", "--no-filters", "--stdin", given=data)

    def pack(
        self, wanted: Iterable[str], known: Iterable[str], folder: Path, *, is_partial: bool = False
    ) -> list[Path]:
        """Write a pack of what the wanted objects lead to and the known commits lack. Returns it, then its index."""
        given = lines([*wanted, *(f"^{name}" for name in known if name)])
        if is_partial:
            # A partial clone lacks objects, and only this command can pass over trees as well as blobs.
            given = self.run("rev-list", "--objects", "--ignore-missing", "--missing=allow-any", "--stdin", given=given)
        options = ("--quiet", "--threads=1", *["--revs"] * (not is_partial))
        name = self.text("pack-objects", *options, str(folder / "pack"), given=given)
        return [folder / f"pack-{name}.pack", folder / f"pack-{name}.idx"]

    @property
    def shallow(self) -> bytes:
        return (self.own / "shallow").read_bytes() if (self.own / "shallow").exists() else b""

    @contextmanager
    def scratch(self, lenders: Iterable[Path] = (), shallow: bytes = b"") -> Iterator["Plumbing"]:
        """A repository that borrows from this one and from others. What is written in it goes with it."""
        with tempfile.TemporaryDirectory(dir=self.folder, prefix="scratch-") as folder:
            yield self.make(Path(folder), self.object_format, [self.objects, *lenders], self.shallow + shallow)


def lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


def zero_ended(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def quoted(path: str) -> bytes:
    """A path in the C style in which git reads any name."""
    escaped = (b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte]) for byte in os.fsencode(path))
    return b'"%b"' % b"".join(escaped)
