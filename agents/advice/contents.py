"""Whether reading a file, searching a folder or running git would show a secret value. It only reads.

Each answer says what would be shown, or is empty. Where the answer cannot be found out, it says that it might be.
"""

import os
import re
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.confine import paths
from agents.confine.credentials.plain_git import CHUNK, PlainGit, Unanswered
from agents.confine.credentials.stamps import stamp
from agents.confine.credentials.survey import UNSEARCHED
from agents.confine.credentials.values import credential_values
from agents.errors import Problem
from agents.tools.files import patterns
from vault.redactor import Redactor
from vault.secretfiles import text_of

MAX_SECONDS = 8
MAX_FILE_BYTES = 32 << 20
MAX_FILES_REMEMBERED = 100_000
OVERLAP = 4096
UNCHECKED = "a secret value in files that are too many to check"

# Basic regular expressions write these with a backslash.
_BASIC_OPERATOR = re.compile(r"\\([|(){}+?])|\\[<>]")
_URL_WITH_USER = re.compile(rb"(?i)https?://[^/\s]*@|\[include")


@dataclass(frozen=True)
class Search:
    patterns: tuple[str, ...]
    # With globs, the files that fit one are read, even ignored ones. With none, those that git does not ignore.
    globs: tuple[str, ...] = ()
    # Whether lines around a match are printed too.
    context: bool = False
    recursive: bool = True
    hidden: bool = True

    def matches(self, text: str) -> bool:
        """In any dialect and letter case. A pattern that no dialect here can read counts as matching."""
        for pattern in self.patterns:
            if pattern.casefold() in text.casefold():
                return True
            found = []
            for dialect in {pattern, _BASIC_OPERATOR.sub(r"\1", pattern)}:
                with suppress(ValueError):
                    found.append(patterns.regex(f"(?i){dialect}").search(text.encode()))
            # An opening bracket is no operator to a plain grep.
            if any(found) or not (found or re.fullmatch(r"[\w\s(){}=:,'\"-]*", pattern)):
                return True
        return False

    def reads(self, name: str) -> bool:
        try:
            return any(patterns.glob(f"**/{glob}").fullmatch(os.fsencode(name)) for glob in self.wanted)
        except ValueError:
            return True

    @property
    def wanted(self) -> list[str]:
        return [glob.removeprefix("./").lstrip("/") for glob in self.globs if not glob.startswith("!")]


class Contents:
    def __init__(self, root: Path, redactor: Redactor) -> None:
        self._root, self._redactor = root, redactor
        self._deadline = time.monotonic() + MAX_SECONDS

    def of_file(self, path: str) -> str:
        name = self._inside(path)
        if name is not None and (label := self._held_by(name)):
            return _named(label, name)
        return ""

    def of_search(self, path: str, search: Search) -> str:
        start = self._inside(path)
        is_folder = start is not None and (self._root / start).is_dir()
        if start is None or (is_folder and not search.recursive):
            return ""
        for name in self._searched(start, search) if is_folder else [start]:
            if time.monotonic() > self._deadline:
                return UNCHECKED
            if (label := self._held_by(name)) and (not (is_folder and search.wanted) or search.reads(name)):
                text = _text(self._root, name)
                if search.matches(text if search.context else self._lines_with_values(text)):
                    return _named(label, name)
        return ""

    def of_git(self, arguments: Sequence[str] | None, folder: str) -> str:
        """Arguments that are known to only read are tried out. For others, any value that git holds counts."""
        git = self._git(Path(os.path.realpath(folder)))
        if arguments is not None and git:
            verb, *rest = arguments
            options = [] if verb == "blame" else ["--ignore-submodules=all"]
            left = self._deadline - time.monotonic()
            with suppress(Unanswered), closing(git.output([verb, *options, *rest], left, folder=Path(folder))) as out:
                label = _first_value(out, self._redactor)
                return label and _named(label, "the repository")
        if (values := credential_values(self._root)).committed:
            return "a secret value that was committed"
        if values.unfetched:
            return "a version of a credential file that this partial clone has yet to fetch"
        return self.of_search(str(self._root), Search(("",)))

    def has_plain_remotes(self, folder: str) -> bool:
        """Whether it is certain that no URL in the repository's settings carries a password or token."""
        git = self._git(Path(os.path.realpath(folder)))
        with suppress(OSError):
            return git is not None and not _URL_WITH_USER.search((git.common / "config").read_bytes())
        return False

    def _held_by(self, name: str) -> str:
        return _held_by(self._root, name, stamp(f"{self._root}/{name}"), weakref.ref(self._redactor))

    def _lines_with_values(self, text: str) -> str:
        return "\n".join(line for line in text.split("\n") if self._redactor.value_in(line.encode()))

    def _inside(self, path: str) -> str | None:
        """A read outside the workspace asks anyway."""
        real = Path(os.path.realpath(path))
        return str(real.relative_to(self._root)) if real.is_relative_to(self._root) else None

    def _git(self, folder: Path) -> PlainGit | None:
        tree = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)
        return PlainGit.of(tree, self._root) if tree and folder.is_relative_to(self._root) else None

    def _searched(self, start: str, search: Search) -> Iterator[str]:
        prefix = "" if start == "." else f"{start}/"
        for name in (None if search.wanted else self._not_ignored(start)) or self._all(start):
            if name.endswith("/"):
                yield from self._searched(prefix + name.removesuffix("/"), search)
            elif search.hidden or search.wanted or "/." not in f"/{name}":
                yield prefix + name

    def _not_ignored(self, start: str) -> list[str] | None:
        """A repository inside is listed as its folder, with a final slash."""
        folder = self._root / start
        if (git := self._git(folder)) is None:
            return None
        try:
            listing = b"".join(git.output(["ls-files", "-zco", "--exclude-standard"], MAX_SECONDS, folder=folder))
        except Unanswered:
            return None
        names = [name for name in os.fsdecode(listing).split("\0") if name.strip("./")]
        submodules = (folder / ".gitmodules").exists()
        return [f"{name}/" if submodules and (folder / name / ".git").is_file() else name for name in names]

    def _all(self, start: str) -> Iterator[str]:
        top = str(self._root / start)
        for parent, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name not in UNSEARCHED]
            yield from (f"{parent}/{name}"[len(top) + 1 :] for name in files)


def _named(label: str, place: str) -> str:
    return f"the value of {label.partition('@')[0]} in {paths.printable(place)}"


@lru_cache(MAX_FILES_REMEMBERED)
def _held_by(root: Path, name: str, version: object, redactor: "weakref.ref[Redactor]") -> str:
    """The reference is weak, so that no value outlives its place in the vault."""
    known = redactor()
    return _first_value(_chunks(root, name), known) if known else ""


def _chunks(root: Path, name: str) -> Iterator[bytes]:
    with suppress(Problem, OSError), open(paths.open_file(root, name), "rb") as file:
        while file.tell() < MAX_FILE_BYTES and (chunk := file.read(CHUNK)):
            yield chunk


def _text(root: Path, name: str) -> str:
    return text_of(b"".join(_chunks(root, name))).replace("\r\n", "\n")


def _first_value(chunks: Iterable[bytes], redactor: Redactor) -> str:
    tail = b""
    for chunk in chunks:
        # Without its NULs, UTF-16 reads as ASCII.
        data = tail + chunk.replace(b"\0", b"")
        if label := redactor.value_in(data):
            return label
        tail = data[-OVERLAP:]
    return ""
