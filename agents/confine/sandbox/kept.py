"""Keeps `/tmp`, the home folder and the package caches from one rehearsed command to the next.

A command writes to fresh layers in its stage, which are merged into the kept ones when it has ended. Nobody reviews
what offline commands leave in the home folder and the caches, so a networked command never sees that. What a networked
command downloads is kept apart, and serves both kinds.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agents.confine import floor
from agents.confine.sandbox import worktrees
from agents.confine.sandbox.caches import link_caches
from agents.confine.sandbox.merging import Merge
from agents.confine.sandbox.stage import KEPT_HOME, OPAQUE, forget_git_settings, remove_tree, sizes, upper_name
from agents.confine.sandbox.view import HOME, Overlay, View
from agents.confine.sandbox.watchdog import Limits

# In a seat's folder, beside the kept home.
DOWNLOADED, LOCAL, TEMPORARY = "downloaded", "local", "tmp"
CACHE_FOLDERS = (KEPT_HOME, DOWNLOADED, LOCAL)
TRASH = "trash"
TMP = Path("/tmp")
_NAMES_HOME = re.compile(r"(?<![\w^}])~|\$\{?HOME\b")


@dataclass(frozen=True)
class Leftovers:
    """What a command wrote outside the workspace, where it might be taken to have reached the operator's machine."""

    discarded: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    git_settings: bool = False


@dataclass(frozen=True)
class Kept:
    seat_folder: Path
    run: str
    stage: Path
    offline: bool = True

    @property
    def temporary(self) -> Path:
        return self.seat_folder / TEMPORARY / (self.run or "unnamed")

    def attach(self, view: View) -> View:
        """The view with the kept layers in it. It must already hold all its generated files."""
        stores = [self._over(store, self._layers(_name(store))) for store in view.stores]
        layers = self._layers(KEPT_HOME)
        if self.offline and not view.links and layers in ([], [self._local(KEPT_HOME)]):
            # The usual case needs no overlay.
            home = self._local(KEPT_HOME)
            home.mkdir(0o700, parents=True, exist_ok=True)
        else:
            home = self._fresh(KEPT_HOME, Path(HOME), layers, stores)
            link_caches(self._upper(KEPT_HOME), view)
        temporary = self._fresh(TEMPORARY, TMP, list(filter(_has_entries, [self.temporary])), stores)
        files = {path: text for path, text in view.files.items() if not self._is_kept_worktree(path, text)}
        view = replace(view, stores=tuple(stores), home=home, temporary=temporary, files=files)
        # Bubblewrap follows links while it makes mount points, so nothing of an earlier command's may be on the way.
        for name in {place.parts[2] for place in _places_in_tmp(view)}:
            if str(TMP / name) in files:
                (self._upper(TEMPORARY) / name).touch()
            else:
                (self._upper(TEMPORARY) / name).mkdir()
                os.setxattr(self._upper(TEMPORARY) / name, OPAQUE, b"y")
        return view

    def home_names(self) -> set[str]:
        return {name for layer in self._layers(KEPT_HOME) for name in _entries(layer)}

    def collect(self, view: View, line: str, home_before: set[str]) -> Leftovers:
        """Keep what the command wrote. What it removed from /tmp stays until `finish_removals`."""
        upper, trash = self._upper(TEMPORARY), self.stage / TRASH
        home = self._upper(KEPT_HOME) if self._upper(KEPT_HOME).exists() else self._local(KEPT_HOME)
        for folder in (upper, home):
            folder.chmod(0o700)
        places = _places_in_tmp(view)
        # Tools put their lock files beside a cache.
        beside_caches = {place.parent for place in view.links.values()} - {view.overlays[0].folder.parent}
        discarded = [path for path in self._strays(TMP, places) if Path(path).parent not in beside_caches]
        for name in {place.parts[2] for place in places}:
            _remove(upper / name)
        private = [str(TMP / name) for name in _entries(upper) if view.overlays[0].folder.parent == TMP]
        private = [path for path in private if f"../{Path(path).name}" in line]
        Merge(trash, removals=False).move(upper, self.temporary)
        git_settings = forget_git_settings(home)
        _unlink_caches(home, view)
        for name in sorted(set(_entries(home))):
            lost = not self.offline and not _holds_downloads(home / name)
            if name not in home_before and f"/{name}" in line and _NAMES_HOME.search(line):
                (discarded if lost else private).append(f"~/{name}")
            if lost:
                _remove(home / name)
        self._merge_caches(view)
        remove_tree(trash)
        return Leftovers(tuple(discarded), tuple(private), git_settings)

    def finish_removals(self) -> None:
        """Done once the command's changes hold, so that a file moved out of /tmp is never in neither place."""
        if self.temporary.exists() and self._upper(TEMPORARY).exists():
            with suppress(OSError):
                Merge(self.stage / TRASH).move(self._upper(TEMPORARY), self.temporary)

    def make_room(self, limits: Limits) -> None:
        """What is kept counts towards the limit on writing, so it could otherwise stop every later command."""
        for name in CACHE_FOLDERS:
            remove_tree(self.seat_folder / name)
        if not limits.holds(sum(found := list(sizes([self.temporary]))), len(found)):
            remove_tree(self.temporary)

    def _merge_caches(self, view: View) -> None:
        bottoms = {_name(store): [store.mount_point] for store in view.stores if store.folder not in (TMP, Path(HOME))}
        for name, beneath in {**bottoms, KEPT_HOME: []}.items():
            if _has_entries(upper := self._upper(name)):
                downloaded = self.seat_folder / DOWNLOADED / name
                if self.offline:
                    Merge(self.stage / TRASH, [downloaded, *beneath]).move(upper, self._local(name))
                else:
                    merge = Merge(self.stage / TRASH, beneath)
                    merge.uncover(upper, self._local(name))
                    merge.move(upper, downloaded)
            remove_tree(upper)

    def _upper(self, name: str) -> Path:
        return self.stage / upper_name(name)

    def _local(self, name: str) -> Path:
        return self.seat_folder / KEPT_HOME if name == KEPT_HOME else self.seat_folder / LOCAL / name

    def _layers(self, name: str) -> list[Path]:
        downloaded = self.seat_folder / DOWNLOADED / name
        return list(filter(_has_entries, [self._local(name), downloaded] if self.offline else [downloaded]))

    def _over(self, store: Overlay, layers: list[Path]) -> Overlay:
        # Mount options cannot hold every character, so a layer is named by a link in the stage.
        links = [f"{_name(store)}-layer-{number}" for number in range(len(layers))]
        for link, layer in zip(links, layers, strict=True):
            (self.stage / link).symlink_to(layer)
        return replace(store, layers=(*links, *store.layers), disposable=True)

    def _fresh(self, name: str, place: Path, layers: list[Path], stores: list[Overlay]) -> Path:
        """The folder to show at the place. If that is an overlay's mount point, the overlay is added to `stores`."""
        self._upper(name).mkdir()
        if not layers:
            return self._upper(name)
        (self.stage / f"{name}-work").mkdir()
        stores.append(self._over(Overlay(place, (), upper_name(name), f"{name}-work", layers[-1]), layers[:-1]))
        return layers[-1]

    def _is_kept_worktree(self, path: str, text: str) -> bool:
        if text != worktrees.PLACEHOLDER or not Path(path).is_relative_to(TMP):
            return False
        return os.path.lexists(self.temporary / Path(path).relative_to(TMP))

    def _strays(self, folder: Path, places: set[Path]) -> Iterator[str]:
        """What was written beside the mounts that lie under /tmp, as a workspace there does."""
        real = self._upper(TEMPORARY) / folder.relative_to(TMP)
        for path in (folder / name for name in sorted(_entries(real)) if not real.is_symlink()):
            if any(path in place.parents for place in places):
                yield from self._strays(path, places)
            elif path not in places and folder != TMP:
                yield str(path)


def _name(store: Overlay) -> str:
    return store.upper.removesuffix(upper_name(""))


def _places_in_tmp(view: View) -> set[Path]:
    mounted = (overlay.folder for overlay in (*view.overlays, *view.stores))
    places = (*mounted, *view.borrowed, *map(Path, (*view.toolchains, *view.files)))
    return {place for place in places if TMP in place.parents}


def _holds_downloads(entry: Path) -> bool:
    """Tools keep their caches in hidden folders. Settings and sign-ins must not pass to the next networked command."""
    hidden = entry.name.startswith(".") and entry.name != ".config" and not floor.is_credential(entry.name)
    return (hidden or entry.name == "go") and entry.is_dir() and not entry.is_symlink()


def _unlink_caches(home: Path, view: View) -> None:
    for usual in view.links:
        if (link := home / usual).parent.resolve() == home.resolve() / Path(usual).parent and link.is_symlink():
            with suppress(OSError):
                link.unlink()


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        remove_tree(entry)
    else:
        entry.unlink(missing_ok=True)


def _entries(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _has_entries(folder: Path) -> bool:
    return bool(_entries(folder))
