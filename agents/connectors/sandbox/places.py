"""Decides which files and folders a connector's sandbox may be shown, and turns them into mounts.

The home folder as a whole and the data folder are never shown. In a folder that a server may write, what is later run
outside the sandbox stays read-only.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from django.conf import settings

import agents
from agents.confine import floor
from agents.confine.sandbox.toolchains import CREDENTIAL_PLACES, SYSTEM_PLACES
from agents.confine.sandbox.view import Mount, in_system

MAX_LINKS = 40
_CODE = Path(agents.__file__).resolve().parents[1]
_PACKAGES = ("agents", "audit", "console", "seatwarden", "vault")


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def objection(path: Path, *, given: bool = False) -> str:
    """Why a real path cannot be shown, if it cannot. The operator may be `given` their own credentials to pass on."""
    if real(Path.home()).is_relative_to(path):
        return "takes in the whole home folder"
    if any(map(path.is_relative_to, _private())):
        return "belongs to Seatwarden"
    if real("/tmp").is_relative_to(path):
        return "holds other programs' temporary files and sockets"
    if not (os.path.isdir(path) or os.path.isfile(path)):
        return "is not an existing file or folder"
    is_setting = path.is_relative_to("/etc") and os.path.isfile(path)
    if not is_setting and any(path.is_relative_to(each) or Path(each).is_relative_to(path) for each in SYSTEM_PLACES):
        return "belongs to the system"
    if not given and (path in _credentials() or not floor.CREDENTIAL_FOLDERS.isdisjoint(path.parts)):
        return "holds your credentials"
    return ""


def is_run_outside(path: Path) -> bool:
    """Whether a change there would alter the console, or a program that the operator starts by name."""
    installed = (*(_CODE / name for name in _PACKAGES), real(sys.prefix), real(sys.base_prefix))
    return in_system(path) or path.is_relative_to("/etc") or path in _programs() or _within(path, installed)


def links_to(spelled: str | Path) -> dict[str, str]:
    """Each symbolic link on the way to a path, with its target, so that the same spelling works in the sandbox."""
    found: dict[str, str] = {}
    reached, ahead = Path("/"), list(Path(spelled).parts)
    for _ in range(MAX_LINKS):
        while ahead and not os.path.islink(reached / ahead[0]):
            reached = Path(os.path.normpath(reached / ahead.pop(0)))
        if not ahead:
            break
        link = reached / ahead[0]
        found[str(link)] = os.readlink(link)
        ahead[:1] = Path(found[str(link)]).parts
    return found


def mounts(reads: Iterable[str], writes: Iterable[str], links: Mapping[str, str]) -> list[Mount]:
    """Outermost first. A path that is gone, or has become a link since it was stored, is left out."""
    shown = dict.fromkeys(_still_fit(reads), False) | {path: not is_run_outside(path) for path in _still_fit(writes)}
    shown = {path: writable for path, writable in shown.items() if not in_system(path)}
    hidden = [path for path in (*_private(), *_credentials()) if _within(path.parent, shown) and os.path.exists(path)]
    hidden = [path for path in hidden if path not in shown]
    writable = [path for path in shown if shown[path]]
    for path in (path for folder in writable for path in _guarded(folder) if not _within(path, hidden)):
        shown.setdefault(path, False)
    # A mount point cannot be renamed. A folder above one could be, and the next start would then miss what it covers.
    for path in [*shown, *hidden]:
        for parent in reversed(path.parents):
            if parent not in shown and not _within(parent, hidden) and _is_writable(parent, shown):
                shown[parent] = True
    found = [Mount(path, path, writable=writable) for path, writable in shown.items()]
    found += [Mount(path) for path in hidden]
    for link, target in links.items():
        if not (in_system(Path(link)) or _within(Path(link), (*shown, *map(Path, SYSTEM_PLACES)))):
            found.append(Mount(Path(link), Path(target), is_link=True))
    return sorted(found, key=lambda mount: len(mount.place.parts))


def _still_fit(stored: Iterable[str]) -> Iterator[Path]:
    return (path for path in map(Path, stored) if real(path) == path and not objection(path, given=True))


def _is_writable(path: Path, shown: Mapping[Path, bool]) -> bool:
    return next((shown[parent] for parent in path.parents if parent in shown), False)


def _guarded(folder: Path) -> Iterator[Path]:
    """What stays read-only in a writable folder. Only its top is searched."""
    found = [path for path in (*_programs(), real(sys.prefix), real(sys.base_prefix)) if path.is_relative_to(folder)]
    for parent in (folder, folder / ".git"):
        with suppress(OSError):
            found += [path for path in parent.iterdir() if floor.is_autorun(str(path.relative_to(folder)))]
    # A repository's own folder must take commits. Only its hooks and settings are guarded.
    return (path for path in found if real(path) == path and (path.name != ".git" or path.is_file()))


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _private() -> list[Path]:
    return [real(path) for path in (settings.HOME, settings.KEY_FILE) if path]


def _credentials() -> list[Path]:
    home = real(Path.home())
    return [real(home / name) for name in (*CREDENTIAL_PLACES, *sorted(floor.CREDENTIAL_FOLDERS))]


def _programs() -> list[Path]:
    return [_CODE, *(real(entry) for entry in os.get_exec_path() if os.path.isabs(entry) and os.path.isdir(entry))]
