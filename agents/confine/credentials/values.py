"""The credential values of a workspace: those in its suspect files, and in every version of them that git holds.
The keys in the addresses of the operator's mirrors count too, since its commands are given those.

They are kept in memory only. One that was found stays, since its file may merely have been renamed. The workspace is
walked once. Later calls look at a bounded number of folders, unless the caller may read anything in it or the last full
check was long ago.
"""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from agents.confine import paths
from agents.confine.credentials.history import NOT_FETCHED, NOT_SEARCHED, History
from agents.confine.credentials.plain_git import PlainGit
from agents.confine.credentials.stamps import stamp
from agents.confine.credentials.survey import Survey
from agents.confine.sandbox import jvm_mirrors, mirrors, worktrees
from agents.errors import Problem
from vault.envfile import MAX_BYTES
from vault.known import Known
from vault.redactor import Redactor
from vault.secretfiles import Credential, secret_values, text_of

FULL_CHECK_SECONDS = 30
MIRRORS_CHECK_SECONDS = 5
MAX_WORKSPACES = 512
MAX_VALUES = 5000
# How many files and repositories are checked on every action. The rest are checked when the folders all are.
MAX_WATCHED_FILES = 64
MAX_WATCHED_REPOSITORIES = 4


class Values:
    """One state of a workspace's credential values."""

    def __init__(
        self, by_label: Mapping[str, str], committed: bool = False, searched: bool = True, unfetched: bool = False
    ) -> None:
        # The label is the name in the file, with a number for its second and later values, as in `TOKEN@2`.
        self.by_label = by_label
        # Whether git holds any of them, or may hold others.
        self.committed = committed
        # False while some repository's history could not be read, so that values may be missing.
        self.searched = searched
        # Whether a partial clone lacks suspect files, which a command with a network can fetch and print at once.
        self.unfetched = unfetched
        self._known = Known(by_label) if by_label else None
        self._redactors: WeakKeyDictionary[Redactor, Redactor] = WeakKeyDictionary()

    @property
    def warnings(self) -> list[str]:
        """What the operator should know of the values that may be missing."""
        return [NOT_SEARCHED] * (not self.searched) + [NOT_FETCHED] * self.unfetched

    def added_to(self, redactor: Redactor) -> Redactor:
        """A redactor that masks these values too."""
        if self._known is None:
            return redactor
        if redactor not in self._redactors:
            self._redactors[redactor] = redactor.including(self._known)
        return self._redactors[redactor]


def credential_values(workspace: Path, *, near: str = "", everywhere: bool = False) -> Values:
    """The values as they are now. The caller is about to read the path `near`, or may read files `everywhere`."""
    return _watch(workspace).check(near, everywhere)


def for_call(workspace: Path, tool: str, args: Mapping[str, object], *, acting: bool) -> Values:
    """The values, looked for wherever a tool's call reads. A command and a search walk the workspace anyway."""
    near = args.get("path")
    everywhere = acting and tool in ("shell.run", "files.search")
    return credential_values(workspace, near=near if isinstance(near, str) else "", everywhere=everywhere)


def folder_stamps(workspace: Path, since: float) -> Mapping[str, object]:
    """What a search everywhere has just read of the folders, provided that it began after that monotonic time."""
    return _watch(workspace).stamps_since(since)


def last_seen(workspace: Path) -> Values:
    """The values as this process last found them. It reads no file, so it is safe in a transaction."""
    return _watch(workspace).values


class _Watch:
    def __init__(self, workspace: Path) -> None:
        self.values = Values({})
        self._workspace = workspace
        self._lock = threading.Lock()
        self._survey = Survey(workspace)
        self._full_check_due = 0.0
        # By the path of a suspect file: its real path, that one's stamp, and what it holds.
        self._files: dict[str, tuple[str, object, list[Credential]]] = {}
        self._histories: dict[str, History | None] = {}
        self._mirror_keys: list[Credential] = []

    def check(self, near: str, everywhere: bool) -> Values:
        with self._lock:
            if everywhere := everywhere or time.monotonic() >= self._full_check_due:
                self._survey.check_all()
                self._full_check_due = time.monotonic() + FULL_CHECK_SECONDS
            else:
                near = os.path.normpath(near).removeprefix(f"{self._workspace}/")
                self._survey.check_near(near)
            if any([self._check_files(near, everywhere), self._check_histories(everywhere), self._check_mirrors()]):
                current = (found for _, _, credentials in self._files.values() for found in credentials)
                past = (found for history in self._histories.values() if history for found in history.credentials)
                former = (Credential(label.partition("@")[0], value) for label, value in self.values.by_label.items())
                by_label, committed = _labelled((*self._mirror_keys, *current, *past, *former)), self._is_committed()
                searched = all(history.searched for history in self._histories.values() if history)
                unfetched = any(history.unfetched for history in self._histories.values() if history)
                if (by_label, committed, searched, unfetched) != (
                    self.values.by_label,
                    self.values.committed,
                    self.values.searched,
                    self.values.unfetched,
                ):
                    self.values = Values(by_label, committed, searched, unfetched)
            return self.values

    def stamps_since(self, moment: float) -> Mapping[str, object]:
        with self._lock:
            return self._survey.stamps_since(moment)

    def _check_mirrors(self) -> bool:
        before = self._mirror_keys
        self._mirror_keys = _mirror_keys(int(time.monotonic() // MIRRORS_CHECK_SECONDS))
        return self._mirror_keys != before

    def _is_committed(self) -> bool:
        return any(history and (history.credentials or not history.searched) for history in self._histories.values())

    def _check_files(self, near: str, everywhere: bool) -> bool:
        before, suspects = self._files, self._survey.suspects
        changed = suspects != list(before)
        if changed:
            self._files = {path: before.get(path) or self._read(path) for path in suspects}
        for path in suspects if everywhere else {*suspects[:MAX_WATCHED_FILES], *({near} & self._files.keys())}:
            real, version, _ = self._files[path]
            if real != path or version != stamp(f"{self._workspace}/{path}"):
                self._files[path], earlier = self._read(path), self._files[path]
                changed = changed or earlier[2] != self._files[path][2]
        return changed

    def _read(self, path: str) -> tuple[str, object, list[Credential]]:
        """A link is followed only within the workspace, or an agent could test guesses about any file."""
        real, version = path, stamp(f"{self._workspace}/{path}")
        try:
            real = paths.locate(self._workspace, path)
            version = stamp(f"{self._workspace}/{real}")
            if (known := self._files.get(path)) and known[:2] == (real, version):
                return known
            with open(paths.open_file(self._workspace, real), "rb") as file:
                return real, version, secret_values(path, text_of(file.read(MAX_BYTES)))
        except (Problem, OSError):
            return real, version, []

    def _check_histories(self, everywhere: bool) -> bool:
        before, repositories = self._histories, self._survey.repositories
        self._histories = {folder: before.get(folder) or self._history(folder) for folder in repositories}
        checked = repositories if everywhere else repositories[:MAX_WATCHED_REPOSITORIES]
        grown = [history.check() for folder in checked if (history := self._histories[folder])]
        return any(grown) or before.keys() != self._histories.keys()

    def _history(self, folder: str) -> History | None:
        """A `.git` further down counts only if it leads to the workspace's own repositories."""
        git = PlainGit.of(self._workspace / folder, self._workspace)
        homes = (str(self._workspace), worktrees.git_folder(self._workspace))
        is_own = any(home and git.common.is_relative_to(home) for home in homes)
        return History(git) if not folder or is_own else None


_watch = lru_cache(MAX_WORKSPACES)(_Watch)


@lru_cache(1)
def _mirror_keys(period: int) -> list[Credential]:
    keys = mirrors.keys_in_paths(jvm_mirrors.settings(Redactor()).values())
    return [Credential(mirrors.KEY_LABEL, key) for key in keys]


def _labelled(credentials: Iterable[Credential]) -> dict[str, str]:
    labels: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for credential in credentials:
        if credential.value not in labels and len(labels) < MAX_VALUES:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", credential.name)[-64:]
            uses[name] += 1
            labels[credential.value] = name if uses[name] == 1 else f"{name}@{uses[name]}"
    return {label: value for value, label in labels.items()}
