"""Finds the folders that a workspace's tools need and the sandbox lacks: installations and package caches.

It runs no program. An agent can sway what is found, so the answer is only ever an offer to the operator.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agents.confine.sandbox import caches, pnpm_store
from agents.confine.sandbox.small_files import read_small
from agents.confine.sandbox.toolchains import validate_folder
from agents.confine.sandbox.view import SYSTEM_PATH, in_system
from agents.errors import Invalid
from agents.policy import tool_folders

VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env")
_PYTHON = ("python3", "python", "pip", "uv", "pytest", "ruff", "tox", "nox", "hatch", "pdm")
_GRADLE = ("gradle", "java")
# The programs of each kind of project, by a file that marks it.
PROJECTS = {
    **dict.fromkeys(("pyproject.toml", "setup.py", "requirements.txt", ".python-version"), _PYTHON),
    **dict.fromkeys(("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"), _GRADLE),
    "package.json": ("node", "npm", "pnpm", "yarn", "bun"),
    "uv.lock": ("uv",),
    "poetry.lock": ("poetry",),
    "Pipfile": (*_PYTHON, "pipenv"),
    "environment.yml": _PYTHON,
    "deno.json": ("deno",),
    "Cargo.toml": ("cargo",),
    "go.mod": ("go", "golangci-lint"),
    "pom.xml": ("mvn", "java"),
    "Gemfile": ("ruby", "bundle"),
    "composer.json": ("php", "composer"),
    "global.json": ("dotnet",),
    "mix.exs": ("mix", "erl"),
    "Makefile": ("make", "cc"),
    "CMakeLists.txt": ("cmake", "ninja", "cc"),
    "justfile": ("just",),
    ".pre-commit-config.yaml": ("pre-commit",),
    ".git": ("git",),
    ".git/lfs": ("git-lfs",),
}
# Programs that a project has if one of these files names them.
MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt")
NAMED_PROGRAMS = ("poetry", "playwright", "puppeteer", "cypress")
# Where version managers are told which version to use, in a workspace and then under the home folder.
VERSION_FILES = (
    ".python-version",
    ".ruby-version",
    ".node-version",
    ".nvmrc",
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
)
GLOBAL_VERSION_FILES = (".tool-versions", ".config/mise/config.toml")
MAX_LINK_CHAIN = 10
MAX_SUBFOLDERS = 200
MAX_SCRIPT_HEAD = 1024
_INTERPRETER = re.compile(r"""\A#!\s*(?:/bin/sh\n'''exec' ["']?|/usr/bin/env (?:-S )?)?([^\s"']+)""")
_HOOK_PYTHON = re.compile(r"^INSTALL_PYTHON='?(/[^'\n]+)", re.MULTILINE)


def discover(workspace: Path, programs: Iterable[str] = (), path: str | None = None) -> list[str]:
    """`programs` are wanted beside those that the project's files suggest. `path` stands in for this process's PATH."""
    search = _Search(workspace.resolve(), path)
    projects = _project_folders(search.workspace)
    pythons = [folder / name / "bin/python" for folder in projects for name in VIRTUAL_ENVIRONMENTS]
    pythons += map(Path, _HOOK_PYTHON.findall(read_small(search.workspace / ".git/hooks/pre-commit")))
    wanted = dict.fromkeys([*programs, *(program for folder in projects for program in _programs_of(folder))])
    return search.offer(wanted, pythons)


def needed_by(program: str, workspace: Path, path: str | None = None) -> list[str]:
    """The folders that one program on the operator's PATH needs."""
    return _Search(workspace.resolve(), path).offer([program], [])


def locate(program: str, workspace: Path, path: str | None = None) -> Path | None:
    """The file that a name on the operator's PATH would run."""
    found = _Search(workspace.resolve(), path).locate(program)
    return found[1] if found else None


class _Search:
    def __init__(self, workspace: Path, path: str | None) -> None:
        self.workspace = workspace
        entries = (path or os.environ.get("PATH", "")).split(":")
        self._path = [Path(entry) for entry in entries if os.path.isabs(entry)]

    def offer(self, programs: Iterable[str], files: Iterable[Path]) -> list[str]:
        programs = list(programs)
        # Installations go on the sandbox's PATH in this order, so it is the operator's.
        located = sorted(filter(None, map(self.locate, programs)), key=lambda found: found[0])
        candidates = [folder for _, file in located for folder in islice(self._installations(file), 1)]
        for file in (*(file for _, file in located), *files):
            candidates += [folder for folder in self._installations(file) if not in_system(folder.resolve())]
        # A folder such as /usr/local/go is in sight already, but not on the sandbox's PATH.
        candidates = [each for each in candidates if not _is_searched(each)]
        if "cargo" in programs:
            candidates.append(Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup"))
        for cache in (cache for cache in caches.CACHES if cache.program in programs):
            place = pnpm_store.location(self.workspace) if cache is caches.PNPM else cache.location()
            candidates += [place] if caches.cache_at(str(place)) else []
        found: list[str] = []
        for candidate in candidates:
            with suppress(Invalid):
                folder = validate_folder(str(candidate), [self.workspace])
                if caches.cache_at(folder) or not any(map(Path(folder).is_relative_to, found)):
                    found.append(folder)
        return list(dict.fromkeys(found))

    def locate(self, program: str) -> tuple[int, Path] | None:
        """The place on the PATH and the file, with a version manager's shim replaced by what it would run."""
        for position, folder in enumerate(self._path):
            if "/" not in program and shutil.which(program, path=folder):
                file = self._behind_shim(folder.parent, program) if folder.name == "shims" else folder / program
                if file:
                    return position, file
        return None

    def _behind_shim(self, manager: Path, program: str) -> Path | None:
        patterns = ("versions/*/bin", "installs/*/*/bin", "installs/*/*/*/bin", "installs/*/*")
        installed = [file for pattern in patterns for file in manager.glob(f"{pattern}/{program}") if file.is_file()]
        installed.sort(key=lambda file: [int(number) for number in re.findall(r"\d+", str(file))], reverse=True)
        files = [self.workspace / name for name in VERSION_FILES]
        files += [manager / "version", *(Path.home() / name for name in GLOBAL_VERSION_FILES)]
        for asked in (word for file in files for word in re.findall(r"[\w.+-]+", read_small(file))):
            for file in installed:
                kind, *names = file.relative_to(manager).parts
                version = names[0 if kind == "versions" else 1]
                if f"{version}.".startswith(f"{asked.removeprefix('v')}."):
                    return file
        # With no version chosen, pyenv and its like go on to the system's program.
        return next((file for file in installed if file.is_relative_to(manager / "installs")), None)

    def _installations(self, program: Path, depth: int = 0) -> Iterator[Path]:
        """The installation behind each link on the way to a program, and those of a script's interpreter."""
        for _ in range(MAX_LINK_CHAIN):
            if not os.path.isfile(program):
                return
            yield _installation(program)
            if not program.is_symlink():
                break
            program = Path(os.path.normpath(program.parent / os.readlink(program)))
        if depth or in_system(program) or not (found := _INTERPRETER.match(read_small(program, MAX_SCRIPT_HEAD))):
            return
        if "python" in found[1] and program.parent == Path.home() / ".local/bin":
            yield Path.home() / ".local/lib"
        if os.path.isabs(found[1]):
            yield from self._installations(Path(found[1]), 1)
        elif located := self.locate(found[1]):
            yield from self._installations(located[1], 1)


def _installation(program: Path) -> Path:
    if "node_modules" in program.parts and program.parent.name != ".bin":
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    prefix = program.parent.parent
    whole = prefix.name != ".local" and any(os.path.isdir(prefix / name) for name in ("lib", "libexec", "pkg"))
    return prefix if program.parent.name == "bin" and whole else program.parent


def _is_searched(installation: Path) -> bool:
    searched = SYSTEM_PATH.split(":")
    return str(installation) in searched or str(installation / "bin") in searched


def _project_folders(workspace: Path) -> list[Path]:
    """The workspace, and the folders in it that may each hold a part of the project."""
    with suppress(OSError):
        names = sorted(
            name for name in os.listdir(workspace) if name[0] != "." and not tool_folders.is_skipped_name(name)
        )
        return [workspace, *islice(filter(Path.is_dir, (workspace / name for name in names)), MAX_SUBFOLDERS)]
    return [workspace]


def _programs_of(folder: Path) -> Iterator[str]:
    for marker, programs in PROJECTS.items():
        if os.path.exists(folder / marker):
            yield from programs
    manifests = "".join(read_small(folder / name) for name in MANIFESTS)
    yield from (program for program in NAMED_PROGRAMS if program in manifests)
