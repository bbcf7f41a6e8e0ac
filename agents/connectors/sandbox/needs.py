"""Works out what a connector's command needs in its sandbox, from its arguments and variables.

Only what the operator wrote is followed, with the installations behind it. What cannot be shown becomes a note.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from agents.confine import floor
from agents.confine.sandbox import caches, discovery
from agents.confine.sandbox.small_files import read_small
from agents.confine.sandbox.view import in_system
from agents.connectors.models import Connector
from agents.connectors.sandbox import places, registries
from agents.connectors.sandbox.places import real

SCRIPT_ENDINGS = frozenset({".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".php", ".pl", ".sh", ".jar", ".dll"})
PROJECT_FILES = ("package.json", "pyproject.toml", "deno.json", "Gemfile", "composer.json")
MAX_PROJECT_DEPTH = 3
SHELLS = frozenset({"sh", "bash", "dash", "zsh"})
# In the home folder. A script may happen to lie in one, among much that is none of its business.
MIXED_FOLDERS = ("Desktop", "Documents", "Downloads")
BROWSERS = ("/opt/google/chrome", "/opt/microsoft/msedge")
# The sandbox has no display, and a browser cannot start a sandbox of its own in it.
PLAYWRIGHT_VARIABLES = {"PLAYWRIGHT_MCP_HEADLESS": "true", "PLAYWRIGHT_MCP_SANDBOX": "false"}

# The sandbox has its own of these.
OWN_VARIABLES = re.compile(r"PATH|HOME|PWD|OLDPWD|SHELL|TMPDIR|XDG_\w+|(?i:(https?|all|no)_proxy)")
_CODE_VARIABLE = re.compile(r"PYTHONPATH|NODE_PATH|CLASSPATH|LD_LIBRARY_PATH|VIRTUAL_ENV|JAVA_HOME|GEM_PATH")
# A store is replaced by renaming, or has a journal beside it, so its whole folder must be writable.
_STORE = re.compile(r"(?i)\.(db|sqlite3?|duckdb|jsonl|log)$|memory[^/]*$")
_UNSWAPPED_KEY = re.compile(
    r"(?<!http)(?<!https)://[^/\s]*\{\{secret:|[?&][^=\s]+=\{\{secret:|AWS_SECRET\w*=\{\{"
    r"|(?i:(?:;|\b(?:pg|postgres|mysql|mariadb|mssql|mongo|redis|db|database)\w*)(?:pass|password|pwd))=\{\{"
)


@dataclass
class Needs:
    program: str = ""
    # As they go on the PATH. Every other path is a real one.
    toolchains: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    registries: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find(connector: Connector) -> Needs:
    return _Search(connector).run()


def words_of(command: list[str]) -> Iterator[str]:
    """The command's words, with those of a line that it hands to a shell."""
    for previous, word in zip(["", *command], command, strict=False):
        if Path(command[0]).name in SHELLS and re.fullmatch(r"-\w*c", previous):
            with suppress(ValueError):
                line = shlex.shlex(word, posix=True, punctuation_chars=True)
                line.whitespace_split = True
                yield from list(line)
        else:
            yield word


class _Search:
    def __init__(self, connector: Connector) -> None:
        self.connector, self.needs = connector, Needs()
        self.before = Needs(**connector.needs)
        self.path = connector.env.get("PATH") or os.pathsep.join(os.get_exec_path())

    def run(self) -> Needs:
        connector, needs = self.connector, self.needs
        first, *arguments = words_of(connector.command)
        needs.program = str(self._program(first) or "")
        if connector.cwd:
            self._show(Path(connector.cwd), writable=True)
        wraps = Path(first).name in (*SHELLS, "env")
        for word in arguments:
            if not (wraps and self._program(word)):
                self._named(word.partition("=")[2] if re.match(r"[\w-]+=", word) else word)
        variables = {name: value for name, value in connector.env.items() if not OWN_VARIABLES.fullmatch(name)}
        for name, value in variables.items():
            if _CODE_VARIABLE.fullmatch(name):
                for path in filter(None, map(self._absolute, value.split(":"))):
                    self._show(path, writable=False)
            elif value.startswith(("/", "~/", "./", "../", "sqlite:", "file:")):
                self._named(value)
        self._browsers(" ".join(connector.command))
        # A launcher's own variables name its registry, to which no key is bound.
        addresses = [value for name, value in variables.items() if not re.match(r"(?i)npm_config_|uv_|pip_", name)]
        needs.hosts = registries.hosts_in([*arguments, *addresses])
        settings_text = " ".join([*arguments, *(f"{name}={value}" for name, value in variables.items())])
        if _UNSWAPPED_KEY.search(settings_text) and not connector.real_keys:
            needs.notes.append("A key here is not sent in an HTTP header, so it needs its real keys (--real-keys).")
        for name in ("toolchains", "reads", "writes", "registries", "notes"):
            setattr(needs, name, list(dict.fromkeys(getattr(needs, name))))
        return needs

    def _absolute(self, word: str) -> Path | None:
        word = os.path.expanduser(word)
        if os.path.isabs(word):
            return Path(word)
        return Path(self.connector.cwd, word) if self.connector.cwd and word else None

    def _program(self, word: str) -> Path | None:
        """The file that the word would run, once what it needs has been noted."""
        spelled = self._absolute(word) if "/" in word else None
        name, path = (spelled.name, str(spelled.parent)) if spelled else (word, self.path)
        if not name or not (file := discovery.locate(name, Path(self.connector.cwd or "/"), path)):
            return None
        if self._may_be_planted(file):
            self._show(file, writable=False)
            return None
        self._installation(file)
        if real(file).suffix in SCRIPT_ENDINGS or file.parent.name not in ("bin", ".bin"):
            self._script(file)
        else:
            self._show(file, writable=False)
        if name in registries.LAUNCHERS:
            self.needs.registries += registries.of(file, self.connector.env)
        if name in registries.PYTHON_LAUNCHERS:
            self._cache(caches.UV_PYTHONS)
            if python := discovery.locate("python3", Path("/"), self.path):
                self._installation(python)
        elif name.startswith("python") and not (file.parent.parent / "pyvenv.cfg").exists():
            self._user_packages()
        return file

    def _installation(self, program: Path) -> None:
        folders = discovery.needed_by(program.name, settings.HOME, f"{program.parent}:{self.path}")
        for folder in (Path(each) for each in folders if not caches.cache_at(each)):
            self.needs.toolchains.append(str(folder))
            self._show(folder, writable=False)
            self._editable_packages(folder)
        self.needs.links |= places.links_to(program)

    def _user_packages(self) -> None:
        if (library := Path.home() / ".local/lib").is_dir():
            self.needs.toolchains.append(str(library))
            self._show(library, writable=False)
            self._editable_packages(library.parent)

    def _editable_packages(self, prefix: Path) -> None:
        """A package that was installed for editing stays where its source is."""
        for listing in prefix.glob("lib/python*/site-packages/*.pth"):
            for line in read_small(listing).splitlines():
                if os.path.isabs(line) and not places.objection(real(line)):
                    self._show(Path(line), writable=False)

    def _named(self, word: str) -> None:
        if not (path := self._absolute(re.sub(r"^(sqlite:///(?=/)|file://)", "", word))) or path.parts[1:2] == ("dev",):
            return
        if os.path.isdir(path):
            self._show(path, writable=True)
            self._project_python(path)
        elif os.path.isfile(path) and path.suffix in SCRIPT_ENDINGS:
            self._script(path)
        elif os.path.isfile(path) and os.access(path, os.X_OK):
            self._program(str(path))
        elif os.path.isfile(path):
            self._show(path, writable=not floor.is_credential(str(path)))
            if _STORE.search(path.name):
                self._folder_for(path)
        elif os.path.exists(path):
            self._show(path, writable=False)
        elif "/" in word and len(path.parts) > 2 and os.path.isdir(path.parent):
            # The server is to create it.
            self._folder_for(path)

    def _folder_for(self, store: Path) -> None:
        if _is_own(real(store.parent)):
            self._show(store.parent, writable=True)
        else:
            self.needs.notes.append(f"It cannot make files in {store.parent}. Give {store.name} a folder of its own.")

    def _project_python(self, folder: Path) -> None:
        """`uv run` keeps the project's environment up to date, so only the Python behind it is read-only."""
        python = folder / ".venv/bin/python"
        if Path(self.needs.program).name == "uv" and os.path.exists(python) and not self._may_be_planted(python):
            self._installation(real(python))
            self.needs.links |= places.links_to(python)

    def _script(self, spelled: Path) -> None:
        """Its folder and its project are read-only, since they may hold other code that the operator runs."""
        if not self._show(spelled, writable=False) or in_system(script := real(spelled)):
            return
        for packages in (parent / "node_modules" for parent in script.parents):
            if packages.is_dir() and not places.objection(real(packages)):
                self._show(packages, writable=False)
        if "node_modules" in script.parts:
            return
        if _is_own(script.parent):
            self._show(script.parent, writable=False)
            self._project_python(script.parent)
        else:
            self.needs.notes.append(f"Of {script.parent}, only {script.name} is shown. Give it a folder of its own.")
        for folder in filter(_is_own, script.parents[: MAX_PROJECT_DEPTH + 1]):
            if any(os.path.exists(folder / name) for name in PROJECT_FILES):
                self._show(folder, writable=False)
                break

    def _browsers(self, line: str) -> None:
        for cache in caches.CACHES:
            if cache.program in ("playwright", "puppeteer") and cache.program in line:
                self._cache(cache)
                self.needs.variables |= PLAYWRIGHT_VARIABLES if cache.program == "playwright" else {}
                for folder in filter(Path.is_dir, map(Path, BROWSERS)):
                    self._show(folder, writable=False)

    def _cache(self, cache: caches.Cache) -> None:
        """Only the programs in it. Playwright keeps browser profiles beside them."""
        location = cache.location()
        private = {path for pattern in cache.private for path in location.glob(pattern)}
        programs = [path for path in location.glob("[!.]*") if path.is_dir() and path not in private]
        for folder in programs:
            self._show(folder, writable=False)
        if programs:
            self.needs.variables[cache.moved_by] = str(location)

    def _may_be_planted(self, spelled: Path) -> bool:
        """Whether a link on the way is new, and lies where the server has been able to write."""
        writable = [*self.before.writes, *self.connector.folders] if self.before.program else []
        new = places.links_to(spelled).items() - self.before.links.items()
        return any(Path(link).is_relative_to(folder) for link, _ in new for folder in writable)

    def _show(self, spelled: Path, *, writable: bool) -> bool:
        path, needs = real(spelled), self.needs
        planted = "leads through a link that the server could have made" if self._may_be_planted(spelled) else ""
        if objection := planted or places.objection(path):
            needs.notes.append(f"{spelled} is not shown, because it {objection}.")
            return False
        needs.links |= places.links_to(spelled)
        if not in_system(path):
            (needs.writes if writable and not places.is_run_outside(path) else needs.reads).append(str(path))
        return True


def _is_own(folder: Path) -> bool:
    return not places.objection(folder) and folder not in (real(Path.home() / name) for name in MIXED_FOLDERS)
