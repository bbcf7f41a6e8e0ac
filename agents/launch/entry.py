"""The format of an entry: what Seatwarden knows about one agent program, as data."""

import glob
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from agents.confine.sandbox.toolchains import VARIABLE_NAME
from agents.launch import settings_files
from vault import hostnames

_FIELD = re.compile(r"\{(\w+)\}")


def _under_home(path: str) -> str:
    if not path.isprintable() or not {"", ".", ".."}.isdisjoint(path.split("/")) or path.startswith("~/"):
        raise ValueError("give a path under the home folder, with no ~/ before it, such as .agent/settings.json")
    return path


def _readable(path: str) -> str:
    if not path.endswith(settings_files.ENDINGS):
        raise ValueError("settings must be a .json or .toml file; list any other under `copy_in`")
    return path


def _host(text: str) -> str:
    if not hostnames.split(text):
        raise ValueError("give a host such as api.example.com, with no scheme or path")
    return text


HomePath = Annotated[str, AfterValidator(_under_home)]
Variable = Annotated[str, StringConstraints(pattern=f"^{VARIABLE_NAME.pattern}$")]
Words = tuple[str, ...]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Key(_Table):
    """A credential that the program reads from a variable. The vault keeps it under the same name."""

    variable: Variable
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...]
    subscription: bool = False


class Arguments(_Table):
    """Only `always` is added to a command that has arguments of its own, and `task` or `batch` if it has a task."""

    always: Words = ()
    # Give it the task: on a terminal, where it then stays for more, and with none, where it then ends.
    task: Words = ()
    batch: Words = ()
    # The task is typed at its prompt instead: always if `task` is empty, and otherwise when a draft is resumed.
    type_task: bool = False
    # A subcommand that `batch` needs.
    batch_command: Words = ()
    # Name a new conversation; continue the one of that name; continue the latest in this folder.
    begin: Words = ()
    resume: Words = ()
    resume_latest: Words = ()
    # A pattern under the home folder that matches once the conversation can be resumed.
    saved: HomePath | None = None


class SettingsFile(_Table):
    file: Annotated[HomePath, AfterValidator(_readable)]
    # It applies only if the seat may use this key, whose placeholder is then `{key}`.
    when: Variable | None = None
    # Start from the operator's own file, less the dotted names in `leave_out`.
    copied: bool = False
    leave_out: Words = ()
    # Set at each launch; set unless the file has them.
    values: dict[str, Any] = {}
    defaults: dict[str, Any] = {}


class Entry(_Table):
    title: str
    arguments: Arguments = Arguments()
    variables: dict[Variable, str] = {}
    keys: tuple[Key, ...] = ()
    # How to get a credential, for an operator who has none of `keys`.
    sign_in: str = ""
    # The requests that it makes for itself, as `host` or `host/path/*`.
    background: Words = ()
    # The operator's files and folders that its home gets.
    copy_in: tuple[HomePath, ...] = ()
    # By the folder's usual place, the variable with which an operator moves it.
    moved_by: dict[HomePath, Variable] = {}
    settings: tuple[SettingsFile, ...] = ()
    # Patterns for what else it obeys in later conversations, such as its memories.
    remembers: tuple[HomePath, ...] = ()

    @property
    def steering_files(self) -> list[str]:
        """Patterns for what one conversation can leave in the home for the next to obey."""
        named = (*self.copy_in, *(each.file for each in self.settings if each.copied))
        return [*map(glob.escape, named), *self.remembers]


def filled(value: Any, fields: Mapping[str, str]) -> Any:
    """Text, lists and tables with each known `{name}` replaced. What is put in is not searched again."""
    if isinstance(value, str):
        return _FIELD.sub(lambda found: fields.get(found[1], found[0]), value)
    if isinstance(value, dict):
        return {filled(key, fields): filled(each, fields) for key, each in value.items()}
    return [filled(each, fields) for each in value] if isinstance(value, list | tuple) else value
