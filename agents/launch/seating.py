"""Chooses the seat of a launched program, and lets its sandbox see the program.

A seat is made without a card, since only the operator can launch.
"""

import itertools
import os
import re
import threading
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from agents.confine import workspaces
from agents.confine.sandbox import discovery
from agents.confine.sandbox.view import in_system
from agents.core import seats
from agents.errors import NotFound
from agents.models import Seat
from agents.policy.decisions import Preset
from agents.states import SeatStatus

# Programs with no entry share one seat in each repository.
SHARED_NAME = "launch"
MAX_STEM_LENGTH = 56
PROGRAM_FOLDERS = ("bin", ".bin")

_choosing = threading.Lock()


def repository_of(folder: Path) -> Path:
    """The nearest folder with a `.git`, or else the folder itself. A home folder kept in git does not count."""
    below_home = itertools.takewhile(lambda each: not Path.home().is_relative_to(each), (folder, *folder.parents))
    root = next((each for each in below_home if os.path.lexists(each / ".git")), folder)
    return workspaces.check(str(root), settings.HOME)


def made_for(workspace: Path, program: str, path: str | None) -> Seat:
    """The seat of this program in this repository. A new one gets the toolchains that the project needs."""
    stem = re.sub(r"[^A-Za-z0-9._]+", "-", f"{program}-{workspace.name}")[:MAX_STEM_LENGTH].strip("-")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    with _choosing:
        while seat := Seat.objects.filter(name__iexact=(name := next(names))).first():
            is_fit = seat.preset == Preset.DRAFT and seat.status != SeatStatus.RETIRED and not seat.host
            if is_fit and seat.chosen_workspace == str(workspace):
                return seat
        seat, _ = seats.create(name, workspace=str(workspace), preset=Preset.DRAFT.value)
        return seats.add_toolchains(seat, discovery.discover(workspace, path=path))


def find_program(seat: Seat, program: str, folder: Path, path: str | None) -> tuple[Seat, Path]:
    """The program's file, and the seat with the toolchains that it needs. A relative path is the draft's."""
    workspace = seat.workspace
    if "/" in program:
        file = Path(os.path.normpath(folder / program))
    elif found := discovery.locate(program, workspace, path):
        file = found
    else:
        raise NotFound("no_such_program", f"{program[:100]} is not on your PATH. Install it, or give its full path.")
    if file.is_relative_to(workspace) or (in_system(file) and in_system(file.resolve()) and _is_binary(file)):
        return seat, file
    if not (file.is_file() and os.access(file, os.X_OK)):
        raise NotFound("no_such_program", f"{file} is not a program. Check the path, and that it is executable.")
    needed = discovery.needed_by(file.name, workspace, f"{file.parent}:{path or os.environ.get('PATH', '')}")
    if "/" in program and file.parent.name not in PROGRAM_FOLDERS:
        # A script may lie among the operator's other files, so it is copied in alone.
        needed = [each for each in needed if each != str(file.parent)]
    with _choosing:
        return seats.add_toolchains(seats.get(seat.name), needed), file


def _is_binary(file: Path) -> bool:
    """A script may need an interpreter from elsewhere."""
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(2) != b"#!"
    return False
