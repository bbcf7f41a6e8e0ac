"""Tells a data folder that was moved from one that was copied.

A copy has the original's cards, queued actions and schedules, so the same change could be made twice. It is refused for
as long as the original can be found. A restored backup has none of them, and counts as a folder of its own.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson
import platformdirs

from agents.errors import Conflict
from vault.disk import write_durably

FILE = "location.json"
# What a console leaves for its workers also says where it last started.
_WORKERS_TERMS = "workers/console.json"
_FOLDER_IN_TERMS = re.compile(r"(.*) \(inode (\d+)\) on ", re.DOTALL)


@dataclass(frozen=True)
class Location:
    """Where a console last started on a data folder. A copy inherits all of it; a move keeps the inode true."""

    id: str
    path: str
    inode: int


def refuse_copy(folder: Path) -> None:
    """Raise `Conflict` if another folder is the one on which this console last started."""
    if (last := _read(folder)) is None:
        return
    for other in _candidates(last):
        with suppress(OSError):
            theirs = _read(other)
            if theirs and (theirs.id, theirs.inode) == (last.id, other.stat().st_ino) and not other.samefile(folder):
                raise Conflict(
                    "copied_folder",
                    f"{folder} is a copy of the data folder {other}, so each card could be approved twice. "
                    "Start that one, or delete it if this one replaces it. To keep both, run `seatwarden backup FILE` "
                    "here, then `seatwarden restore FILE` with a new folder in SEATWARDEN_HOME.",
                )


def note_location(folder: Path) -> None:
    last = _read(folder)
    now = Location(last.id if last else secrets.token_hex(16), str(folder), folder.stat().st_ino)
    write_durably(folder / FILE, orjson.dumps(asdict(now)))
    # A service's user may have no home. An older copy then misses only an original that has since moved far away.
    with suppress(OSError):
        _pointer(now).parent.mkdir(0o700, parents=True, exist_ok=True)
        write_durably(_pointer(now), os.fsencode(folder))


def _candidates(last: Location) -> Iterator[Path]:
    """Where the original was when it was copied, where it has started since, and what it may have been renamed to."""
    yield Path(last.path)
    with suppress(OSError):
        yield Path(os.fsdecode(_pointer(last).read_bytes()))
    with suppress(OSError), os.scandir(Path(last.path).parent) as siblings:
        yield from [Path(sibling.path) for sibling in siblings if sibling.inode() == last.inode]


def _pointer(location: Location) -> Path:
    name = hashlib.sha256(location.id.encode()).hexdigest()[:32]
    return platformdirs.user_state_path("seatwarden-locations", appauthor=False) / name


def _read(folder: Path) -> Location | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        fields = orjson.loads((folder / FILE).read_bytes())
        return Location(str(fields["id"]), str(fields["path"]), int(fields["inode"]))
    with suppress(OSError, ValueError, TypeError, KeyError):
        said = orjson.loads((folder / _WORKERS_TERMS).read_bytes())["folder"]
        if found := _FOLDER_IN_TERMS.match(said):
            return Location(said, found[1], int(found[2]))
    return None
