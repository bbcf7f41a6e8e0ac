"""Decides which files and folders a connector's sandbox may be shown, and turns them into mounts.

The home folder as a whole and the data folder are never shown. In any other folder, credential files are hidden unless
they were named, and what is later run outside the sandbox stays read-only.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

import agents
from agents.confine import floor
from agents.confine.sandbox.toolchains import CREDENTIAL_PLACES, SYSTEM_PLACES
from agents.confine.sandbox.view import Mount, in_system
from agents.connectors.sandbox import covers
from agents.policy.tool_folders import DEPENDENCY_FOLDERS

MAX_LINKS = 40
_CODE = Path(agents.__file__).resolve().parents[1]
_PACKAGES = ("agents", "audit", "console", "seatwarden", "vault")


@dataclass(frozen=True)
class Layout:
    # Outermost first.
    mounts: list[Mount]
    hidden: list[Path]
    # Read-only, inside a writable folder.
    guarded: list[Path]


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


def layout(
    reads: Iterable[str], writes: Iterable[str], links: Mapping[str, str], installed: Iterable[str] = ()
) -> Layout:
    """A stored path that is gone, or has become a link, is left out. What is `installed` is not searched."""
    shown = dict.fromkeys(_still_fit(reads), False) | {path: not is_run_outside(path) for path in _still_fit(writes)}
    shown = {path: writable for path, writable in shown.items() if not in_system(path)}
    hidden = _hidden(shown, list(map(real, installed)))
    inside = (path for folder in shown if shown[folder] and folder.is_dir() for path in _guarded(folder))
    guarded = _outermost(path for path in inside if path not in shown and _is_writable(path, shown))
    guarded = [path for path in guarded if not _within(path, hidden)]
    shown |= dict.fromkeys(guarded, False)
    # A mount point cannot be renamed. A folder above one could be, and the next start would then miss what it covers.
    for path in [*shown, *hidden]:
        for parent in reversed(path.parents):
            if parent not in shown and not _within(parent, hidden) and _is_writable(parent, shown):
                shown[parent] = True
    found = [Mount(path, path, writable=writable) for path, writable in shown.items()]
    # A hidden folder is empty and read-only, with no room for a path inside it that was named.
    found = [mount for mount in found if not _within(mount.place, hidden)] + [Mount(path) for path in hidden]
    for link, target in links.items():
        if not (in_system(Path(link)) or _within(Path(link), (*shown, *map(Path, SYSTEM_PLACES)))):
            found.append(Mount(Path(link), Path(target), is_link=True))
    return Layout(sorted(found, key=lambda mount: len(mount.place.parts)), hidden, guarded)


def credential_files(found: Layout) -> list[Path]:
    """Those of the hidden paths that the operator could give."""
    return [path for path in found.hidden if not objection(path, given=True)]


def _hidden(shown: Mapping[Path, bool], installed: list[Path]) -> list[Path]:
    found = [*_private(), *_credentials()]
    for folder in filter(Path.is_dir, shown):
        is_public = not shown[folder] and (_within(folder, installed) or folder.name in DEPENDENCY_FOLDERS)
        # A folder of credentials is shown only if it was given as such.
        if not (is_public or objection(folder)):
            found += (path for path in map(real, covers.credentials(folder)) if not _within(path, installed))
    return _outermost(path for path in found if path not in shown and _within(path, shown) and os.path.exists(path))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    found = dict.fromkeys(paths)
    return [path for path in found if found.keys().isdisjoint(path.parents)]


def _still_fit(stored: Iterable[str]) -> Iterator[Path]:
    return (path for path in map(Path, stored) if real(path) == path and not objection(path, given=True))


def _is_writable(path: Path, shown: Mapping[Path, bool]) -> bool:
    return next((shown[parent] for parent in path.parents if parent in shown), False)


def _guarded(folder: Path) -> Iterator[Path]:
    """What stays read-only in a writable folder."""
    found = (*_programs(), real(sys.prefix), real(sys.base_prefix), *map(real, covers.run_outside(folder)))
    return (path for path in found if path.is_relative_to(folder) and os.path.exists(path))


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _private() -> list[Path]:
    return [real(path) for path in (settings.HOME, settings.KEY_FILE) if path]


def _credentials() -> list[Path]:
    home = real(Path.home())
    return [real(home / name) for name in (*CREDENTIAL_PLACES, *sorted(floor.CREDENTIAL_FOLDERS))]


def _programs() -> list[Path]:
    return [_CODE, *(real(entry) for entry in os.get_exec_path() if os.path.isabs(entry) and os.path.isdir(entry))]
