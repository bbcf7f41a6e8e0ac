"""The credential values that a repository holds: in any commit that a ref or a reflog leads to, or staged.

Each commit is read once. After that an unchanged repository costs a few `stat` calls. If git fails or runs out of time,
the history counts as not searched, and the search goes on from where it stopped: at once, then at longer intervals.
Of a partial clone, what it holds is searched, and the rest once git has fetched it.
"""

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence

from agents.confine.credentials.names import may_hold_credentials
from agents.confine.credentials.plain_git import PlainGit, Unanswered
from agents.confine.credentials.stamps import stamp
from agents.policy.bash.command import Command
from vault.envfile import MAX_BYTES
from vault.secretfiles import Credential, secret_values, text_of

logger = logging.getLogger(__name__)

MAX_SECONDS = 30
MAX_RETRY_SECONDS = 300
MAX_COMMITS_AT_ONCE = 5000
MAX_BLOBS_AT_ONCE = 200
NOT_SEARCHED = (
    "Git's history could not be searched for credentials in full, so some that git prints might not be masked. "
    "In a treeless clone, run `git fetch --refetch --filter=blob:none`. Otherwise the console's log has the cause."
)
NOT_FETCHED = (
    "This partial clone lacks versions of files that may hold credentials, so git could fetch and print values that "
    "are not masked. To have them masked, run `git fetch --refetch --no-filter` in the workspace."
)

# Git renames a lock file into one of these folders, or appends to one of these files, whenever it adds anything.
_OWN_TRACES = ("", "logs/HEAD", "FETCH_HEAD")
_COMMON_TRACES = ("", "objects", "objects/pack", "refs", "refs/heads", "reftable")
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d", "--ignore-submodules=all")
_LOG = ("log", "--no-walk=unsorted", "--ignore-missing", "--stdin", "--format=", "--root", "-c", *_RAW)
_CHANGE = re.compile(rb"([0-9a-f]{40,64}) [A-Z]+\0([^\0]+)\0")
_HELD = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--objects", "--missing=allow-any", "--stdin")
_NAMED = re.compile(rb"^([0-9a-f]{40,64}) ([^\n]+)\n", re.MULTILINE)
_PRINTING = re.compile(
    r"annotate|archive|blame|cat-file|diff(-\w+)?|fast-export|format-patch|grep|range-diff|show|whatchanged"
    r"|-[a-zA-Z]*[pUL]\S*|--(patch|unified|word-diff|cc).*"
)


def may_print_history(command: Command) -> bool:
    """Whether it is a git command that can print what committed files hold. It errs towards yes."""
    return command.program == "git" and any(_PRINTING.fullmatch(word.text) for word in command.arguments)


class History:
    def __init__(self, git: PlainGit) -> None:
        self.git = git
        self.credentials: list[Credential] = []
        self._has_failed = False
        places = [*(git.own / name for name in _OWN_TRACES), *(git.common / name for name in _COMMON_TRACES)]
        self._traces = list(dict.fromkeys(map(str, places)))
        self._stamps: list[object] = []
        self._tips: set[bytes] = set()
        self._blobs: set[bytes] = set()
        # Lists of commits, one a line, that the tips lead to and that are still to be read.
        self._unread: list[bytes] = []
        # In a partial clone: the packs that were fetched, such lists whose trees are absent, and absent suspect blobs.
        self._fetched: set[str] = set()
        self._treeless: list[bytes] = []
        self._absent: dict[bytes, str] = {}
        self._retry_due = self._pause = self._deadline = 0.0

    @property
    def searched(self) -> bool:
        """False while `credentials` may lack some."""
        return not (self._has_failed or self._treeless)

    @property
    def unfetched(self) -> bool:
        """Whether it names suspect files that git would fetch only as a command asks for them."""
        return bool(self._fetched and self._absent)

    def check(self) -> bool:
        """Take in what is new, and tell whether `credentials`, `searched` or `unfetched` has changed."""
        stamps, began = [stamp(place) for place in self._traces], time.monotonic()
        if (began < self._retry_due) if self._has_failed else (stamps == self._stamps):
            return False
        before, self._deadline = (len(self.credentials), self.searched, self.unfetched), began + MAX_SECONDS
        try:
            self._search()
            self._stamps, self._has_failed, self._pause = stamps, False, 0.0
        except Unanswered as cause:
            logger.warning("The history of %s is not yet searched for credentials: %s", self.git.tree, cause)
            # A long history must not hold up one action after another.
            now = time.monotonic()
            self._has_failed, self._retry_due = True, now + max(self._pause, 2 * int(now - began))
            self._pause = min(2 * self._pause + 1, MAX_RETRY_SECONDS)
        return (len(self.credentials), self.searched, self.unfetched) != before

    def _search(self) -> None:
        if not (self.git.common / "objects").exists():
            return
        # A fetch with no filter brings them in a pack like any other, or loose.
        self._read(self._absent.items())
        if (fetched := {pack.name for pack in self.git.common.glob("objects/pack/*.promisor")}) != self._fetched:
            self._fetched, self._unread, self._treeless = fetched, [*self._treeless, *self._unread], []
        self._read(self._changes(["diff", "--cached", *_RAW]))
        tips = set(self._answer(["rev-list", "--no-walk", "--ignore-missing", "--all", "--reflog"]).split())
        if new := tips - self._tips:
            given = b"".join([*(b"%s\n" % tip for tip in new), *(b"^%s\n" % tip for tip in self._tips)])
            commits = self._answer(["rev-list", "--ignore-missing", "--stdin"], given)
            size = MAX_COMMITS_AT_ONCE * (len(next(iter(new))) + 1)
            self._unread += reversed([commits[at : at + size] for at in range(0, len(commits), size)])
            self._tips = tips
        while self._unread:
            self._read_commits(self._unread[-1])
            self._unread.pop()

    def _read_commits(self, commits: bytes) -> None:
        try:
            self._read(self._changes(_LOG, commits))
        except Unanswered:
            if not self._fetched:
                raise
            # Git cannot compare commits whose trees it lacks, but it can list the files of the trees that it has.
            self._read(self._changes(_HELD, commits, _NAMED))
            self._treeless.append(commits)

    def _changes(
        self, arguments: Sequence[str], given: bytes = b"", entry: re.Pattern[bytes] = _CHANGE
    ) -> Iterator[tuple[bytes, str]]:
        """Each suspect file that git names, as its blob and its path."""
        rest = b""
        for chunk in self._chunks(arguments, given):
            rest, end = rest + chunk, 0
            for change in entry.finditer(rest):
                end = change.end()
                if may_hold_credentials(path := os.fsdecode(change[2])):
                    yield change[1], path
            rest = rest[end:]

    def _read(self, files: Iterable[tuple[bytes, str]]) -> None:
        """What git named before it failed is read all the same."""
        named: dict[bytes, str] = {}
        try:
            for blob, path in files:
                named[blob] = path
        finally:
            new = [blob for blob in named if blob not in self._blobs]
            for at in range(0, len(new), MAX_BLOBS_AT_ONCE):
                self._read_blobs({blob: named[blob] for blob in new[at : at + MAX_BLOBS_AT_ONCE]})

    def _read_blobs(self, suspects: dict[bytes, str]) -> None:
        listing = self._answer(["cat-file", "--batch-check"], b"\n".join([*suspects, b""]))
        sizes = {blob: int(size) for blob, size in re.findall(rb"(\w+) blob (\d+)\n", listing)}
        wanted = [blob for blob, size in sizes.items() if size <= MAX_BYTES]
        contents, position = self._answer(["cat-file", "--batch"], b"\n".join([*wanted, b""])), 0
        for blob in wanted:
            start = contents.find(b"\n", position) + 1
            position = start + sizes[blob] + 1
            if not start or position > len(contents):
                raise Unanswered("an object went missing while it was read")
            self.credentials += secret_values(suspects[blob], text_of(contents[start : position - 1]))
        self._blobs.update(sizes)
        for blob in sizes:
            self._absent.pop(blob, None)
        self._absent |= {blob: suspects[blob] for blob in re.findall(rb"(\w+) missing\n", listing)}

    def _answer(self, arguments: Sequence[str], given: bytes = b"") -> bytes:
        return b"".join(self._chunks(arguments, given))

    def _chunks(self, arguments: Sequence[str], given: bytes) -> Iterator[bytes]:
        if time.monotonic() > self._deadline:
            raise Unanswered("it is too long to search in one go")
        return self.git.output(arguments, MAX_SECONDS, given=given)
