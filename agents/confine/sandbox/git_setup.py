"""Builds the sandbox's git configuration from the operator's, so that git stores, ignores and runs the same there.

No credential enters. A setting that cannot hold makes git fail with the reason, or is reported after the command.
Conditional includes stay conditional, and the sandbox's git decides them for each repository and branch.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agents.confine.sandbox import git_keys, gitconfig, worktrees
from agents.confine.sandbox.git_files import Copies, refusal
from agents.confine.sandbox.gitconfig import Setting
from agents.confine.sandbox.view import GIT_CONFIG, View
from vault.redactor import Redactor

MAX_INCLUDE_DEPTH = 10
MAX_INCLUDES = 200
# The section under which the operator's wish to sign is kept, where git does not act on it.
UNSIGNED = "withheld"
# Nothing can be written under this path, whereas /tmp would take the files and lose them.
OUTSIDE = "/outside-the-sandbox"
# An overlay gives files other inode numbers and change times, and housekeeping would bury a command's own changes.
SANDBOX_SETTINGS = (
    *(Setting("core.checkstat", "minimal"), Setting("core.trustctime", "false")),
    *(Setting("gc.auto", "0"), Setting("gc.worktreepruneexpire", "never"), Setting("maintenance.auto", "false")),
)
_HOME_IN_COMMAND = re.compile(r"(?<![^\s!=\"'])(~|\$HOME|\$\{HOME\})(?=/)")
_GITDIR = re.compile(r"(?P<kind>gitdir(?:/i)?:)(?P<fixed>(?:~[^/]*|\.|)/(?:[^*?\[\\]*/)?)(?P<rest>.*)", re.DOTALL)


@dataclass(frozen=True)
class GitSetup:
    view: View
    # Whether any setting asks for signatures.
    signs: bool
    # A sentence for each setting or file that stays outside.
    withheld: tuple[str, ...]
    # The commands that settings name, and the text of the hooks that were copied in.
    scripts: tuple[str, ...]
    # Other programs' settings, which stay outside.
    unknown: frozenset[str]


def set_up_git(view: View, seat: str, data_folder: Path, redactor: Redactor) -> GitSetup:
    view = _with_rest_of_repository(view, data_folder)
    # On a runner each use of the seat's redactor is a request, so it sees single settings only if it finds something.
    setup = _Builder(view, data_folder, Redactor()).build(seat)
    texts = list(setup.view.files.values())
    return setup if redactor.each(texts) == texts else _Builder(view, data_folder, redactor).build(seat)


def _with_rest_of_repository(view: View, data_folder: Path) -> View:
    """Add the objects that the repository borrows, and a placeholder for each worktree that is out of sight."""
    _, shared = worktrees.git_folders(view.overlays[0].folder)
    if not view.shows(shared):
        return view
    lenders = dict.fromkeys(worktrees.borrowed_objects(shared / "objects"))
    borrowed = (folder for folder in lenders if view.has_room_for(folder) and not folder.is_relative_to(data_folder))
    view = replace(view, borrowed=tuple(borrowed))
    unseen = filter(view.has_room_for, worktrees.linked_worktrees(shared))
    return replace(view, files={**view.files, **{str(file): worktrees.PLACEHOLDER for file in unseen}})


class _Builder:
    def __init__(self, view: View, data_folder: Path, redactor: Redactor) -> None:
        self._view, self._redactor = view, redactor
        self._copies = Copies(view, data_folder, redactor)
        self._configs: dict[str, str] = {}
        self._includes = 0
        self._keys: list[str] = []
        self._commands: list[str] = []
        self._unknown: set[str] = set()

    def build(self, seat: str) -> GitSetup:
        own, shared = worktrees.git_folders(self._view.overlays[0].folder)
        files = [*gitconfig.system_files(self._view.toolchains), *gitconfig.global_files()]
        operators = [setting for file in files for setting in self._read(file, 0)]
        environment = dict(self._view.environment)
        if self._view.shows(own) and self._view.shows(shared):
            self._copy_linked_hooks(shared / "hooks")
            if overrides := list(self._overrides([shared / "config", own / "config.worktree"])):
                environment |= _including(self._write(overrides), shared, environment)
        self._configs[GIT_CONFIG] = gitconfig.render([*self._defaults(seat), *operators, *SANDBOX_SETTINGS])
        # For a git whose variables were cleared, as pre-commit and tox do.
        for file in gitconfig.toolchain_files(self._view.toolchains):
            if self._view.has_room_for(file) or (file.is_file() and file.resolve() == file):
                self._configs.setdefault(str(file), gitconfig.render([Setting("include.path", GIT_CONFIG)]))
        self._copies.add(Path("/etc/gitattributes"), is_folder=False)
        copies = self._copies
        view = replace(
            self._view,
            environment=environment,
            files={**copies.files, **self._configs, **self._view.files},
            executables=frozenset(copies.executables),
        )
        scripts = (*self._commands, *(copies.files[path] for path in sorted(copies.executables)))
        signs = not git_keys.SIGNING.isdisjoint(self._keys)
        return GitSetup(view, signs, tuple(dict.fromkeys(copies.withheld)), scripts, frozenset(self._unknown))

    def _defaults(self, seat: str) -> Iterator[Setting]:
        yield from (Setting("user.name", seat), Setting("user.email", f"{seat}@seatwarden.invalid"))
        for key, name in (("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")):
            if os.path.exists(file := gitconfig.xdg_folder() / name):
                yield Setting(key, str(self._copies.add(file, is_folder=False)))
        # A required filter must have both directions.
        for name in sorted({found["filter"] for found in map(git_keys.FILTER.fullmatch, self._keys) if found}):
            yield from (Setting(f"{name}.clean", "cat"), Setting(f"{name}.smudge", "cat"))

    def _read(self, file: Path, depth: int) -> list[Setting]:
        self._includes += 1
        try:
            if depth > MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
                raise ValueError("it is included too deeply")
            settings = gitconfig.read(file)
        except (OSError, ValueError) as error:
            self._copies.withheld.append(f"The operator's git settings in {file} cannot be read ({error}).")
            # Git stops at an include with no path, as it would at the file itself.
            return [Setting("include.path", None)]
        return [carried for setting in settings for carried in self._carried(setting, file, depth)]

    def _carried(self, setting: Setting, file: Path, depth: int) -> list[Setting]:
        """What stands for one of the operator's settings in the sandbox."""
        if include := git_keys.INCLUDE.fullmatch(setting.key):
            return self._included(include["condition"], setting.value or "", file, depth)
        if git_keys.is_irrelevant(setting):
            return []
        if not git_keys.is_known(setting):
            self._unknown.add(setting.key)
            return []
        if not git_keys.holds_credential(setting, self._redactor):
            return self._adapted(git_keys.without_ssh(setting) or setting)
        # The subsection may be an address with the credential in it.
        name = re.sub(r"\..*[:/@].*\.", ".*.", setting.key)
        reason = f"The git setting {name} stays outside the sandbox because it may hold a credential."
        if setting.key.startswith("alias."):
            return [Setting(setting.key, f"!{refusal(reason)}")]
        if git_keys.RUNS_COMMAND.fullmatch(setting.key):
            return self._adapted(Setting(setting.key, refusal(reason)))
        self._copies.withheld.append(reason)
        return []

    def _adapted(self, setting: Setting) -> list[Setting]:
        key, value = setting
        self._keys.append(key)
        if key in git_keys.SIGNING:
            return [Setting(f"{UNSIGNED}.{key}", value), Setting(key, "false")]
        if value and git_keys.RUNS_COMMAND.fullmatch(key):
            value = _HOME_IN_COMMAND.sub(lambda _: str(Path.home()), value)
            self._commands.append(value)
        if found := git_keys.FILTER.fullmatch(key):
            return _required_filter(found["filter"], found["part"], value)
        if value and (place := self._place_outside(value.removeprefix(":(optional)"))):
            if key in git_keys.NAMES_FOLDER or git_keys.NAMES_FILE.fullmatch(key):
                copy = self._copies.add(place, is_folder=key in git_keys.NAMES_FOLDER)
                value = f":(optional){copy}" if value.startswith(":") else str(copy)
            elif key == "lfs.storage" and value.startswith(("/", "~")) and not self._view.shows(place):
                value = f"{OUTSIDE}{place}"
        return [Setting(key, value)]

    def _place_outside(self, value: str) -> Path | None:
        """The path that a value names, unless it is one within the working tree."""
        if value.startswith("../"):
            return Path(os.path.normpath(self._view.overlays[0].folder / value))
        return Path(place) if os.path.isabs(place := os.path.expanduser(value)) else None

    def _included(self, condition: str | None, path: str, file: Path, depth: int) -> list[Setting]:
        included = file.parent / os.path.expanduser(path)
        if condition is None:
            return self._read(included, depth + 1)
        if git_keys.shows_credential(condition, self._redactor):
            self._copies.withheld.append(f"Git does not include {included}, as its condition may hold a credential.")
            return []
        if found := _GITDIR.fullmatch(condition):
            fixed = os.path.realpath(Path(os.path.realpath(file)).parent / os.path.expanduser(found["fixed"]))
            if not self._may_hold_repository(fixed):
                return []
            condition = f"{found['kind']}{_literal(fixed).rstrip('/')}/{found['rest']}"
        return [Setting(f"includeif.{condition}.path", self._write(self._read(included, depth + 1)))]

    def _may_hold_repository(self, folder: str) -> bool:
        """What the operator has set for their other projects is none of this seat's business."""
        named = Path(folder.casefold())
        shown = (Path(str(overlay.folder).casefold()) for overlay in self._view.overlays)
        return any(place.is_relative_to(named) or named.is_relative_to(place) for place in shown)

    def _overrides(self, files: Iterable[Path]) -> Iterator[Setting]:
        """The sandbox reads the repository's own settings itself, so these are only the ones that must differ."""
        differing: set[str] = set()
        for file in files:
            try:
                settings = gitconfig.read(file)
            except (OSError, ValueError):
                # The sandbox's git stops at it too.
                continue
            for setting in settings:
                first = len(self._keys)
                is_include = git_keys.INCLUDE.fullmatch(setting.key)
                adapted = self._carried(setting, file, 0) if is_include else self._adapted(setting)
                if adapted != [setting] or setting.key in differing:
                    differing.update(self._keys[first:])
                    yield from adapted

    def _copy_linked_hooks(self, hooks: Path) -> None:
        """Git silently skips a hook whose link leads nowhere. Only the operator can put a link here."""
        try:
            links = [hooks] if hooks.is_symlink() else [hook for hook in hooks.iterdir() if hook.is_symlink()]
            targets = [Path(os.path.normpath(link.parent / link.readlink())) for link in links]
        except OSError:
            return
        for target in targets:
            if not self._view.shows(target) and os.access(target, os.X_OK):
                self._copies.add(target, is_folder=target.is_dir())

    def _write(self, settings: Iterable[Setting]) -> str:
        path = f"{GIT_CONFIG}.d/{len(self._configs)}"
        self._configs[path] = gitconfig.render(settings)
        return path


def _required_filter(name: str, part: str, command: str | None) -> list[Setting]:
    """Git stores the raw content when a filter that is not required fails, as one may in the sandbox alone."""
    required = f"{name}.required"
    if part == "required":
        return []
    if part == "process" and not command:
        return [Setting(f"{name}.process", ""), Setting(required, "false")]
    return [Setting(f"{name}.{part}", command or "cat"), Setting(required, "true")]


def _including(file: str, shared: Path, environment: dict[str, str]) -> dict[str, str]:
    """Variables that put a file's settings above those of one repository and its worktrees."""
    keys = (f"includeIf.gitdir:{_literal(str(shared))}{ending}.path" for ending in ("", "/worktrees/*"))
    return gitconfig.as_variables([Setting(key, file) for key in keys], environment)


def _literal(path: str) -> str:
    """A pattern for just this path. A setting's name cannot hold a line break."""
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path).replace("\n", "?")
