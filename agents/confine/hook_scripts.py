"""Finds the scripts that a workspace's hooks call by name, and those that such scripts call in turn.

It reads the commands and runs none. What a task runner such as `make` or a test runner goes on to load is not found.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agents.confine.sandbox.small_files import read_small
from agents.policy.bash.command import SHELLS, Command
from agents.policy.bash.launchers import INTERPRETER
from agents.policy.commands import MAX_LENGTH, split
from agents.policy.tool_folders import DEPENDENCY_FOLDERS

MAX_FILES = 200

_JSON_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json"),
    *(".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"),
)
_YAML_SETTINGS = (".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook.yaml", "lefthook-local.yml")
_JSON_COMMAND = re.compile(r'"command"\s*:\s*("(?:[^"\\]|\\.)*")')
# A key's value, with the indented lines after it up to the next key or item.
_YAML_COMMAND = re.compile(r"^[ -]*(?:entry|run):[ |>-]*(.*(?:\n +(?![ -]|[\w-]+:).*)*)", re.MULTILINE)
_OTHER_LANGUAGE = re.compile(r"#!(?!.*\b(?:ba|da|k|z)?sh\b)")
_RUN_A_FILE = {*SHELLS, ".", "source", "source_env", "bun", "tsx"}
_RUN_A_COMMAND = {"npx", "run", "exec"}
# An expansion such as "$(git rev-parse --show-toplevel)" or "$ROOT", which stands for some folder.
_COMPUTED_FOLDER = re.compile(r"\A.*(?:[)}`]|\$\w+)/", re.DOTALL)


def called_by(hooks: Iterable[Path], workspace: Path, names: frozenset[str]) -> set[Path]:
    """`hooks` are programs, and `names` what the workspace's top holds. The scripts need not exist."""
    unread = [(file, _text(file)) for file in hooks]
    for name in (*_JSON_SETTINGS, *_YAML_SETTINGS):
        if name.partition("/")[0] in names:
            unread += ((workspace / name, line) for line in _commands_in(name, _text(workspace / name)))
    found: set[Path] = set()
    while unread and len(found) < MAX_FILES:
        file, text = unread.pop()
        for word in _scripts_in(text):
            for script in set(_meant_by(word, file, workspace)) - found:
                found.add(script)
                unread.append((script, _text(script)))
    return found


def _commands_in(name: str, text: str) -> Iterator[str]:
    if name in _YAML_SETTINGS:
        for value in _YAML_COMMAND.findall(text):
            yield value[1:-1] if value[:1] in ("'", '"') and value.endswith(value[0]) else value
    else:
        with suppress(ValueError):
            yield from map(json.loads, _JSON_COMMAND.findall(text))


@lru_cache(maxsize=MAX_FILES)
def _scripts_in(text: str) -> tuple[str, ...]:
    return () if _OTHER_LANGUAGE.match(text) else tuple(filter(None, map(_script_of, split(text).commands)))


def _script_of(command: Command) -> str:
    """Its program if that is given as a path, or else the file that it has a shell or an interpreter run."""
    words = [word.text for word in command.words]
    if wrapper := next((at for at, word in enumerate(words[:2], start=1) if word in _RUN_A_COMMAND), 0):
        words = words[wrapper:]
    program, *operands = [word for word in words if not word.startswith("-")] or [""]
    name = program.rpartition("/")[2]
    if name in _RUN_A_FILE or INTERPRETER.fullmatch(name):
        return operands[0] if operands and {"-c", "-e", "-m"}.isdisjoint(words[1:2]) else ""
    return program if "/" in program or program.endswith((".py", ".sh")) else ""


def _meant_by(word: str, caller: Path, workspace: Path) -> Iterator[Path]:
    """Hooks run at the workspace's top. A computed folder is taken for that, or for the caller's own."""
    path = _COMPUTED_FOLDER.sub("", word)
    real = Path(os.path.realpath(caller))
    for folder in (workspace,) if path == word else (workspace, caller.parent, real.parent):
        script = Path(os.path.normpath(folder / path))
        is_ours = script.is_relative_to(workspace) and script != workspace and not os.path.isdir(script)
        if is_ours and DEPENDENCY_FOLDERS.isdisjoint(script.relative_to(workspace).parts):
            yield script


def _text(file: Path) -> str:
    text = read_small(file, MAX_LENGTH)
    return "" if "\0" in text else text
