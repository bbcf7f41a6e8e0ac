"""The home folder that is kept for one program in one repository, and what is copied into it.

It gets the operator's instructions, skills and settings, and never a credential. Nothing is copied back out.
"""

import hashlib
import os
import stat
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from django.conf import settings

from agents.confine import floor
from agents.confine.draft.store import read_json, write_json
from agents.errors import Conflict
from agents.launch import home_files, settings_files
from agents.launch.entry import Entry, SettingsFile, filled
from agents.models import Seat
from vault.placeholders import placeholder
from vault.redactor import Redactor, masks

ROOT = "homes"
# Beside the home, out of the program's reach: the state of each of the operator's files when it was last copied.
COPIED = "copied.json"
MAX_FILES = 5000
MAX_DEPTH = 12
# Claude Code knows a key that the user has accepted by so many of its last characters.
KEY_END_LENGTH = 20
OWN_PROGRAMS = ".local/seatwarden/bin"

_furnishing = threading.Lock()


def home_of(seat: Seat, program: str) -> Path:
    """Two seats share none, since one may be allowed to read less."""
    repository = hashlib.sha256(os.fsencode(seat.workspace)).hexdigest()[:12]
    home = Path(settings.HOME, ROOT, seat.name, f"{program}-{repository}", "home")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.chmod(0o700)
    return home


def furnish(
    home: Path, entry: Entry, fields: Mapping[str, str], keys: Collection[str], redactor: Redactor
) -> list[str]:
    """Returns what the operator should know. A file is copied again only once the operator has changed theirs."""
    with _furnishing:
        copier = _Copier(home, entry, redactor)
        try:
            copier.copy_files()
            for each in entry.settings:
                if each.when is None or each.when in keys:
                    key = placeholder(each.when or "")
                    copier.set_up(each, {**fields, "key": key, "key_end": key[-KEY_END_LENGTH:]})
        except OSError as error:
            message = f"{entry.title}'s home cannot be set up ({error.strerror}). Delete {home.parent} to start afresh."
            raise Conflict("bad_home", message) from None
        return copier.finish()


def copied(home: Path) -> dict[str, list[int]]:
    with suppress(OSError, ValueError):
        return dict(read_json(home.with_name(COPIED)))
    return {}


def copy_program(home: Path, file: Path) -> str:
    """For a program whose folder the sandbox may not see. Returns its path under the home."""
    path = f"{OWN_PROGRAMS}/{file.name}"
    try:
        if home_files.read(home, path) != (content := file.read_bytes()):
            home_files.write(home, path, content, executable=True)
    except OSError as error:
        raise Conflict(
            "bad_home", f"{file} cannot be copied in ({error.strerror}). Put it in a `bin` folder."
        ) from None
    return path


class _Copier:
    def __init__(self, home: Path, entry: Entry, redactor: Redactor) -> None:
        self._home, self._entry, self._redactor = home, entry, redactor
        self._before = copied(home)
        self._now: dict[str, list[int]] = {}
        self._notes: list[str] = []

    def copy_files(self) -> None:
        found = (each for path in self._entry.copy_in for each in _files_at(self._source(path), path))
        for path, source in islice(found, MAX_FILES):
            if (content := self._read_if_changed(path, source)) is not None:
                home_files.write(self._home, path, self._masked(path, content), executable=os.access(source, os.X_OK))
        if next(found, None):
            self._notes.append(
                f"Only the first {MAX_FILES:,} of your own files for {self._entry.title} were copied in."
            )

    def set_up(self, wanted: SettingsFile, fields: Mapping[str, str]) -> None:
        name = wanted.file
        table = stored = settings_files.parse(name, home_files.read(self._home, name))
        if wanted.copied:
            content = self._read_if_changed(name, self._source(name))
            if content is not None and (theirs := settings_files.parse(name, content)) is not None:
                table = settings_files.cleaned(theirs, wanted.leave_out, self._redactor)
            elif content:
                self._notes.append(f"{self._source(name)} cannot be read, so your settings there were not copied in.")
            elif name in self._before and name not in self._now:
                table = None
        table = settings_files.merged(filled(wanted.defaults, fields), table or {})
        table = settings_files.merged(table, filled(wanted.values, fields))
        if table != (stored or {}):
            home_files.write(self._home, name, settings_files.dump(name, table))

    def finish(self) -> list[str]:
        for path in self._before.keys() - self._now.keys() - {each.file for each in self._entry.settings}:
            home_files.remove(self._home, path)
        if self._now != self._before:
            write_json(self._home.with_name(COPIED), self._now)
        return self._notes

    def _source(self, path: str) -> Path:
        for usual, variable in self._entry.moved_by.items():
            if Path(path).is_relative_to(usual) and os.path.isabs(moved := os.environ.get(variable, "")):
                return Path(moved, Path(path).relative_to(usual))
        return Path.home() / path

    def _read_if_changed(self, path: str, source: Path) -> bytes | None:
        with suppress(OSError):
            facts = source.stat()
            if stat.S_ISREG(facts.st_mode) and facts.st_size <= home_files.MAX_FILE_BYTES and _may_copy(source):
                self._now[path] = [facts.st_size, facts.st_ctime_ns]
                return source.read_bytes() if self._now[path] != self._before.get(path) else None
        return None

    def _masked(self, path: str, content: bytes) -> bytes:
        try:
            text = self._redactor.text(content.decode())
        except UnicodeError:
            return b"" if self._redactor.value_in(content) else content
        if path.endswith((".yml", ".yaml")):
            # A program would send the mask as its key, in place of the placeholder in its variable.
            text = "".join(line for line in text.splitlines(keepends=True) if not masks(line))
        return text.encode()


def _files_at(source: Path, path: str, depth: int = 0) -> Iterator[tuple[str, Path]]:
    """Links are followed, since instructions and skills are often links into a repository of dotfiles."""
    with suppress(OSError):
        if not source.is_dir():
            yield from [(path, source)] if source.exists() else []
        elif depth < MAX_DEPTH and _may_copy(source) and not Path.home().is_relative_to(source.resolve()):
            for name in sorted(set(os.listdir(source)) - {".git"}):
                yield from _files_at(source / name, f"{path}/{name}", depth + 1)


def _may_copy(source: Path) -> bool:
    real = source.resolve()
    is_ours = real.is_relative_to(settings.HOME) or str(real) == str(settings.KEY_FILE)
    return not (is_ours or floor.is_credential(str(source)) or floor.is_credential(str(real)))
