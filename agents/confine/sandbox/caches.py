"""Shows the operator's package caches to a sandbox, each through an overlay at its real path.

The real cache is only read, and the files in it that can hold credentials are hidden. A cache is shown only if it is
among the seat's toolchains. Any other lies in the sandbox's own home folder.
"""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agents.confine import entries, floor
from agents.confine.sandbox import pnpm_store
from agents.confine.sandbox.stage import remove_tree, upper_name
from agents.confine.sandbox.view import Overlay, View

MAX_SEARCHED_BYTES = 4 << 20
_ADDRESS_WITH_CREDENTIAL = re.compile(rb"https?://[^/\s@\0]+@|(?i:extraheader)")
_XDG_FOLDERS = {".cache": "XDG_CACHE_HOME", ".local/share": "XDG_DATA_HOME"}
_HOME_VARIABLES = {**_XDG_FOLDERS, ".cargo": "CARGO_HOME", ".gradle": "GRADLE_USER_HOME", "go": "GOPATH"}


@dataclass(frozen=True)
class Cache:
    program: str
    # Its usual place under a home folder.
    usual: str
    # The variable by which an operator moves it.
    moved_by: str = ""
    # Patterns of what is always hidden, and of what is hidden if it holds an address with a credential.
    private: tuple[str, ...] = ()
    suspect: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "cache-" + re.sub(r"\W+", "-", self.usual).strip("-")

    def location(self) -> Path:
        """Where the operator has it, or would."""
        if os.path.isabs(moved := os.environ.get(self.moved_by, "")):
            return Path(moved)
        for folder, variable in _HOME_VARIABLES.items():
            if self.usual.startswith(f"{folder}/") and os.path.isabs(moved := os.environ.get(variable, "")):
                return Path(moved.partition(":")[0], self.usual.removeprefix(f"{folder}/"))
        return Path.home() / self.usual


def _clones(*folders: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for folder in folders for name in ("config", "FETCH_HEAD", "logs/HEAD"))


PNPM = Cache("pnpm", ".local/share/pnpm/store")
YARN = Cache("yarn", ".yarn/berry", "YARN_GLOBAL_FOLDER")
CARGO = Cache("cargo", ".cargo/registry", suspect=(*_clones("index/*/.git"), "index/*/config.json"))
CARGO_GIT = Cache("cargo", ".cargo/git", suspect=_clones("db/*"))
UV_PYTHONS = Cache("uv", ".local/share/uv/python", "UV_PYTHON_INSTALL_DIR")
CACHES = (
    *(PNPM, YARN, CARGO, CARGO_GIT, UV_PYTHONS),
    Cache("pip", ".cache/pip", "PIP_CACHE_DIR"),
    Cache("uv", ".cache/uv", "UV_CACHE_DIR", suspect=_clones("git-v*/db/*/.git")),
    Cache("poetry", ".cache/pypoetry", "POETRY_CACHE_DIR", suspect=_clones("virtualenvs/*/src/*/.git")),
    # Its patches are the uncommitted edits of any repository.
    Cache("pre-commit", ".cache/pre-commit", "PRE_COMMIT_HOME", ("patch*", "*.log"), ("db.db", *_clones("repo*/.git"))),
    Cache("npm", ".npm/_cacache"),
    Cache("pnpm", ".cache/pnpm"),
    Cache("yarn", ".cache/yarn"),
    Cache("node", ".cache/node/corepack", "COREPACK_HOME"),
    Cache("bun", ".bun/install/cache", "BUN_INSTALL_CACHE_DIR"),
    Cache("deno", ".cache/deno", "DENO_DIR", ("location_data", "deno_history.txt")),
    Cache("playwright", ".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH", ("mcp-*", "daemon")),
    Cache("puppeteer", ".cache/puppeteer", "PUPPETEER_CACHE_DIR"),
    Cache("cypress", ".cache/Cypress", "CYPRESS_CACHE_FOLDER"),
    Cache("go", "go/pkg/mod", "GOMODCACHE", ("cache/vcs",)),
    Cache("mvn", ".m2/repository"),
    Cache("mvn", ".m2/wrapper"),
    Cache("gradle", ".gradle/caches", private=("*/cc-keystore",)),
    Cache("gradle", ".gradle/wrapper"),
    Cache("gradle", ".gradle/jdks"),
    Cache("composer", ".cache/composer", "COMPOSER_CACHE_DIR", ("vcs",)),
    Cache("dotnet", ".nuget/packages", "NUGET_PACKAGES"),
)


def cache_at(folder: str) -> Cache | None:
    """The cache that a toolchain folder is, if it is one."""
    for cache in CACHES:
        if folder.endswith(f"/{cache.usual}") or folder == str(cache.location()):
            return cache
    return PNPM if pnpm_store.is_store(Path(folder)) else None


def with_caches(view: View, line: str) -> View:
    """Turn the toolchains that are caches into overlays, whose layers lie in the view's stage."""
    kinds = {folder: cache_at(folder) for folder in view.toolchains}
    folders = {cache: Path(folder) for folder, cache in kinds.items() if cache}
    # Commands can put links in a cache, so nothing is mounted inside one.
    shared = {cache: path for cache, path in folders.items() if set(path.parents).isdisjoint(folders.values())}
    others = tuple(folder for folder in kinds if Path(folder) not in shared.values())
    view = replace(view, toolchains=others)
    places = dict(shared)
    for cache, place in _recorded_places(view.overlays[0].folder, line, shared):
        rest = (other for kind, other in places.items() if kind != cache)
        if _can_mount_at(place, view) and not any(map(partial(_overlap, place), rest)):
            places[cache] = place
    stores = [_overlay(view.stage, cache, place, shared.get(cache)) for cache, place in places.items()]
    return replace(
        view,
        stores=tuple(stores),
        links={cache.usual: place for cache, place in places.items()},
        environment={**dict(_variables(places)), **view.environment},
    )


def link_caches(home: Path, view: View) -> None:
    """Link each cache from its usual place in a home folder, where nothing is yet. No link there is followed."""
    for usual, place in view.links.items():
        with suppress(OSError):
            *folders, name = usual.split("/")
            for depth, folder in enumerate(folders):
                with entries.opened(home, "/".join(folders[:depth]) or ".") as parent, suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=parent)
            with entries.opened(home, "/".join(folders) or ".") as parent:
                os.symlink(place, name, dir_fd=parent)


def _recorded_places(workspace: Path, line: str, shared: dict[Cache, Path]) -> Iterator[tuple[Cache, Path]]:
    """Caches whose path a tool writes into the workspace. It must be the operator's, even if theirs is not shown."""
    if PNPM in shared or "pnpm" in line or pnpm_store.is_used_in(workspace):
        yield PNPM, pnpm_store.location(workspace)
    if YARN not in shared and os.path.exists(workspace / ".yarnrc.yml"):
        yield YARN, YARN.location()
    if CARGO in shared and CARGO_GIT not in shared:
        yield CARGO_GIT, shared[CARGO].with_name("git")


def _can_mount_at(place: Path, view: View) -> bool:
    """A workspace can name the place, so it may cover nothing but a cache in a toolchain."""
    shown = [*(overlay.folder for overlay in view.overlays), *map(Path, view.toolchains)]
    if len(place.parts) < 3 or place.parts[1] in ("etc", "run") or any(each.is_relative_to(place) for each in shown):
        return False
    if any(place.is_relative_to(folder) for folder in view.toolchains):
        return ".." not in place.parts and pnpm_store.is_store(place)
    return view.has_room_for(place)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _variables(places: dict[Cache, Path]) -> Iterator[tuple[str, str]]:
    if PNPM in places:
        # Pnpm reads the first up to its version 10.
        yield from ((name, str(places[PNPM])) for name in ("npm_config_store_dir", "pnpm_config_store_dir"))
    if CARGO in places:
        # Cargo builds every dependency again when its sources move.
        yield "CARGO_HOME", str(places[CARGO].parent)
    yield from ((cache.moved_by, str(places[cache])) for cache in (YARN, UV_PYTHONS) if cache in places)


def _overlay(stage: Path, cache: Cache, place: Path, real: Path | None) -> Overlay:
    mask, upper, work = f"{cache.name}-mask", upper_name(cache.name), f"{cache.name}-work"
    remove_tree(stage / mask)
    for name in (mask, upper, work):
        (stage / name).mkdir(parents=True, exist_ok=True)
    if real is None:
        return Overlay(place, (), upper, work, source=stage / mask)
    for hidden in _hidden(cache, real):
        stand_in = stage / mask / hidden.relative_to(real)
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(stand_in, stat.S_IFCHR, os.makedev(0, 0))
    return Overlay(place, (mask,), upper, work, source=real)


def _hidden(cache: Cache, real: Path) -> set[Path]:
    hidden = {path for path in real.iterdir() if floor.is_credential(path.name) and not path.is_dir()}
    hidden |= set(_matching(real, cache.private))
    return hidden | set(filter(_holds_credential, _matching(real, cache.suspect)))


def _matching(folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    return (path for pattern in patterns for path in folder.glob(pattern))


def _holds_credential(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return bool(_ADDRESS_WITH_CREDENTIAL.search(opened.read(MAX_SEARCHED_BYTES)))
    except OSError:
        return False
