"""Copies the files that git's settings name, such as hooks and ignore lists, into the sandbox at their own paths.

A file that may hold a credential stays outside. A program that stays outside is replaced by one that fails and says
why, so git refuses rather than skips it.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from agents.confine import floor
from agents.confine.sandbox.git_keys import shows_credential
from agents.confine.sandbox.gitconfig import MAX_FILE_BYTES
from agents.confine.sandbox.view import View
from vault.redactor import Redactor

MAX_FILES = 200
MAX_DEPTH = 5


def refusal(reason: str) -> str:
    """A shell command that fails with the reason, whatever arguments are added to it."""
    return f"echo {shlex.quote(reason)} >&2; exit 1; :"


@dataclass
class Copies:
    view: View
    data_folder: Path
    redactor: Redactor
    files: dict[str, str] = field(default_factory=dict)
    executables: set[str] = field(default_factory=set)
    # A sentence for each file that stays outside.
    withheld: list[str] = field(default_factory=list)

    def add(self, place: Path, *, is_folder: bool) -> Path:
        """Returns the path by which commands reach the file or folder."""
        real = Path(os.path.realpath(place))
        if self.view.shows(real) or not os.path.exists(real):
            return real
        place = real if ".." in place.parts or not self.view.has_room_for(place) else place
        if not self.view.has_room_for(place):
            return real
        if is_folder:
            self._add_folder(place)
        else:
            self._add_file(place)
        return place

    def _add_folder(self, folder: Path) -> None:
        files = list(islice(_files_in(folder, MAX_DEPTH), MAX_FILES + 1))
        if len(files) <= MAX_FILES and not Path.home().resolve().is_relative_to(folder.resolve()):
            for file in files:
                self._add_file(file)
            return
        for file in islice(filter(_is_executable, _files_in(folder, 0)), MAX_FILES):
            self._withhold(file, "its folder holds too much else")

    def _add_file(self, file: Path) -> None:
        real = Path(os.path.realpath(file))
        if not os.path.isfile(real):
            return
        try:
            with real.open("rb") as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            self._withhold(file, f"it cannot be read ({error.strerror})")
            return
        if len(content) > MAX_FILE_BYTES:
            self._withhold(file, f"it is over {MAX_FILE_BYTES:,} bytes")
        elif self._is_private(file, real) or shows_credential(content.decode(errors="replace"), self.redactor):
            self._withhold(file, "it may hold a credential")
        else:
            self._place(file, os.fsdecode(content))

    def _is_private(self, file: Path, real: Path) -> bool:
        # The list of allowed signers is public, and is usually kept in ~/.ssh.
        if real.name == "allowed_signers":
            return False
        return real.is_relative_to(self.data_folder) or any(map(floor.is_credential, (str(file), str(real))))

    def _withhold(self, file: Path, cause: str) -> None:
        reason = f"Git's settings lead to {file}, which stays outside the sandbox because {cause}."
        self.withheld.append(reason)
        if _is_executable(file):
            self._place(file, f"#!/bin/sh\n{refusal(reason)}\n")

    def _place(self, file: Path, text: str) -> None:
        if self.view.has_room_for(file):
            self.files[str(file)] = text
            if _is_executable(file):
                self.executables.add(str(file))


def _is_executable(file: Path) -> bool:
    return os.access(file, os.X_OK)


def _files_in(folder: Path, depth: int) -> Iterator[Path]:
    """Links are followed, since managers of dotfiles make them."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return
    for path in (folder / name for name in names if name != ".git" and not name.endswith(".sample")):
        if os.path.isfile(path):
            yield path
        elif depth:
            yield from _files_in(path, depth - 1)
