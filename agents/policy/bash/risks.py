"""Detects high-risk patterns in a shell line, such as a forced push or running a download.

They produce a warning on the card. They are not a complete list of what can do harm.
"""

import posixpath
import re
from collections.abc import Sequence

from agents.policy.bash.command import SHELLS, Command
from agents.policy.bash.launchers import INTERPRETER

_DOWNLOADERS = {"curl", "wget"}
_FORCE = re.compile(r"--force(?!-if-includes).*|--mirror|-(?=.*f)[a-zA-Z]+|\+.+")
_DELETE = re.compile(r"--delete|--prune|-(?=.*d)[a-zA-Z]+|:.+")
_RECURSIVE = re.compile(r"--r\w*|-(?=.*[rR])[a-zA-Z]+")
_EVERYTHING = re.compile(r"(/+|~|\$HOME|\$\{HOME\})/?\*?")
_DISK = re.compile(r"(of=)?/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk).*")


def risks_of(commands: Sequence[Command]) -> tuple[str, ...]:
    downloads = any(command.program in _DOWNLOADERS for command in commands)
    found = {
        "It runs what it downloads, and nobody has seen that code.": downloads and any(map(_runs_input, commands)),
        "It forces a push, which can destroy commits on the remote.": any(_pushes(each, _FORCE) for each in commands),
        "It deletes a branch or a tag on the remote.": any(_pushes(each, _DELETE) for each in commands),
        "It deletes everything under the root or the home folder.": any(map(_deletes_everything, commands)),
        "It writes straight to a disk.": any(map(_overwrites_disk, commands)),
    }
    return tuple(sentence for sentence, applies in found.items() if applies)


def _has(command: Command, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word.text) for word in command.arguments)


def _runs_input(command: Command) -> bool:
    runs_code = command.program in {*SHELLS, ".", "eval", "source"} or INTERPRETER.fullmatch(command.program)
    return command.opaque and bool(runs_code)


def _pushes(command: Command, how: re.Pattern[str]) -> bool:
    return command.program == "git" and [word.text for word in command.arguments[:1]] == ["push"] and _has(command, how)


def _deletes_everything(command: Command) -> bool:
    paths = (posixpath.normpath(word.text) for word in command.arguments)
    return command.program == "rm" and _has(command, _RECURSIVE) and any(map(_EVERYTHING.fullmatch, paths))


def _overwrites_disk(command: Command) -> bool:
    written = [redirect.target.text for redirect in command.redirects if redirect.writes]
    written += [word.text for word in command.arguments if command.program == "dd" and word.text.startswith("of=")]
    return command.program.startswith("mkfs") or any(map(_DISK.fullmatch, written))
