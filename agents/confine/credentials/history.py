"""The credential values that a repository holds: in any commit that a ref or a reflog leads to, or staged.

Each commit is read once. After that an unchanged repository costs a few `stat` calls. If git fails, as it may during
a `git gc`, the history is read again: at the next check, and then at ever longer intervals.
"""

import logging
import os
import re
import time
from collections.abc import Iterator, Sequence

from agents.confine.credentials.names import may_hold_credentials
from agents.confine.credentials.plain_git import PlainGit, Unanswered
from agents.confine.credentials.stamps import stamp
from vault.envfile import MAX_BYTES
from vault.secretfiles import Credential, secret_values, text_of

logger = logging.getLogger(__name__)

MAX_SECONDS = 30
MAX_BLOBS = 2000

# Git renames a lock file into one of these folders, or appends to one of these files, whenever it adds anything.
_OWN_TRACES = ("", "logs/HEAD", "FETCH_HEAD")
_COMMON_TRACES = ("", "objects", "objects/pack", "refs", "refs/heads", "reftable")
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d", "--ignore-submodules=all")
_CHANGE = re.compile(rb"([0-9a-f]{40,64}) [A-Z]+\0([^\0]+)\0")


class History:
    def __init__(self, git: PlainGit) -> None:
        self.git = git
        self.credentials: list[Credential] = []
        places = [*(git.own / name for name in _OWN_TRACES), *(git.common / name for name in _COMMON_TRACES)]
        self._traces = list(dict.fromkeys(map(str, places)))
        self._stamps: list[object] = []
        self._tips: set[bytes] = set()
        self._blobs: set[bytes] = set()
        self._retries = 0
        self._retry_due: float | None = None

    def check(self) -> bool:
        """Take in what is new, and tell whether it held a credential."""
        if self._retry_due is None or time.monotonic() < self._retry_due:
            return self._read_new()
        self._stamps, self._tips, self._blobs, self._retry_due = [], set(), set(), None
        self._retries += 1
        grown = self._read_new()
        if self._retry_due is None:
            self._retries = 0
        return grown

    def _read_new(self) -> bool:
        stamps = [stamp(place) for place in self._traces]
        if stamps == self._stamps:
            return False
        self._stamps, count = stamps, len(self.credentials)
        suspects: dict[bytes, str] = {}
        for blob, path in (*self._changes(["diff", "--cached", *_RAW]), *self._new_commits()):
            if blob not in self._blobs and len(suspects) < MAX_BLOBS:
                suspects[blob] = path
        if suspects:
            self._read(suspects)
        return len(self.credentials) > count

    def _new_commits(self) -> Iterator[tuple[bytes, str]]:
        tips = set(self._answer(["rev-list", "--no-walk", "--ignore-missing", "--all", "--reflog"]).split())
        if new := tips - self._tips:
            given = b"".join([*(b"%s\n" % tip for tip in new), *(b"^%s\n" % tip for tip in self._tips)])
            yield from self._changes(["log", "--ignore-missing", "--stdin", "--format=", "--root", "-c", *_RAW], given)
            self._tips = tips

    def _changes(self, arguments: Sequence[str], given: bytes = b"") -> Iterator[tuple[bytes, str]]:
        """Each suspect file that the changes write, as its blob and its path."""
        rest = b""
        for chunk in self._chunks(arguments, given):
            rest, end = rest + chunk, 0
            for change in _CHANGE.finditer(rest):
                end = change.end()
                if may_hold_credentials(path := os.fsdecode(change[2])):
                    yield change[1], path
            rest = rest[end:]

    def _read(self, suspects: dict[bytes, str]) -> None:
        self._blobs.update(suspects)
        listing = self._answer(["cat-file", "--batch-check"], b"\n".join([*suspects, b""]))
        sizes = {blob: int(size) for blob, size in re.findall(rb"(\w+) blob (\d+)\n", listing)}
        wanted = [blob for blob, size in sizes.items() if size <= MAX_BYTES]
        contents, position = self._answer(["cat-file", "--batch"], b"\n".join([*wanted, b""])), 0
        for blob in wanted:
            start = contents.find(b"\n", position) + 1
            position = start + sizes[blob] + 1
            if not start or position > len(contents):
                break
            self.credentials += secret_values(suspects[blob], text_of(contents[start : position - 1]))
        self.credentials = list(dict.fromkeys(self.credentials))

    def _answer(self, arguments: Sequence[str], given: bytes = b"") -> bytes:
        return b"".join(self._chunks(arguments, given))

    def _chunks(self, arguments: Sequence[str], given: bytes) -> Iterator[bytes]:
        began = time.monotonic()
        try:
            yield from self.git.output(arguments, MAX_SECONDS, given=given)
        except Unanswered as cause:
            logger.warning("Not all of the history of %s was searched for credentials: %s", self.git.tree, cause)
            # A history that is too long would only hold up another action.
            if self._retry_due is None and time.monotonic() - began < MAX_SECONDS:
                self._retry_due = began + 2**self._retries - 1
