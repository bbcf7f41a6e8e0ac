"""Reads a deny or ask glob as a command with options, so that it holds however the options are ordered or spelt.

`git push --force` then covers `git push origin main -f`. The words before the glob's first option are subcommands, and
must come first, in that order. Its other words may come anywhere.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

from agents.policy.bash import wrappers
from agents.policy.bash.command import SHELLS
from agents.policy.bash.launchers import INTERPRETER
from agents.policy.globs import words_in

# A longer word is one option with a single dash, such as find's -delete.
_FEW_LETTERS = re.compile(r"-[a-zA-Z]{1,3}")
_LETTERS = re.compile(r"-[a-zA-Z]+")
_SCRIPT = re.compile(r"[\w./][\w./-]*\.\w+")
# What may follow a glob's first wildcard, as in `git push * --force*`.
_WILDCARDS_AND_OPTIONS = re.compile(r"(?:[* ]|(?:(?<= )-|--)[\w-]++)*+")
# Each of their operands is a task of its own, so none is a subcommand.
_TASK_RUNNERS = frozenset({"gradle", "gradlew", "make", "mvn", "mvnw", "rake"})
_SYNONYMS = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "git push": {"--force": "-f", "--delete": "-d"},
    "git branch": {"--force": "-f", "--delete": "-d", "-D": "-d -f"},
    "git commit": {"--no-verify": "-n", "--all": "-a"},
    **{f"git {verb}": {"--force": "-f"} for verb in ("add", "checkout", "clean", "switch")},
    **{f"{manager} {verb}": {"--global": "-g"} for manager in ("npm", "pnpm") for verb in ("add", "install")},
}


class CommandPattern:
    def __init__(self, words: Sequence[str]) -> None:
        if _runs_scripts(words[0]) and words[1:] and _SCRIPT.fullmatch(words[1]):
            words = words[1:]
        # A glob such as `--no-verify` names no program.
        self._program, *rest = ["", *words] if words[0].startswith("-") else [posixpath.normpath(words[0]), *words[1:]]
        runs_tasks = posixpath.basename(self._program) in _TASK_RUNNERS
        self._subcommands = [] if runs_tasks else list(takewhile(lambda word: not word.startswith("-"), rest))
        name = " ".join([posixpath.basename(self._program), *self._subcommands[:1]])
        self._synonyms = _SYNONYMS.get(name, {})
        self._wanted = self._meanings(rest[len(self._subcommands) :], _FEW_LETTERS)

    @classmethod
    def of(cls, glob: str) -> "CommandPattern | None":
        """None for a glob with a wildcard before an operand, which says for itself what may come between its words."""
        head, _, rest = glob.strip().removesuffix(":*").partition("*")
        try:
            words = shlex.split(head)
        except ValueError:
            return None
        options = rest.replace("*", " ").split()
        return cls([*words, *options]) if words and _WILDCARDS_AND_OPTIONS.fullmatch(rest) else None

    def required_words(self) -> list[str]:
        return words_in(" ".join([posixpath.basename(self._program), *self._subcommands]))

    def matches(self, text: str) -> bool:
        program, *arguments = text.split() or [""]
        if _runs_scripts(program) and arguments and self._fits(arguments[0], arguments[1:]):
            return True
        return self._fits(program, arguments)

    def _fits(self, program: str, arguments: list[str]) -> bool:
        shorter, longer = sorted((f"/{self._program}", f"/{posixpath.normpath(program)}"), key=len)
        if self._program and not longer.endswith(shorter):
            return False
        # Git's own options are known, so one of a git command's spellings has its subcommand first.
        if self._program == "git" and self._subcommands and arguments[:1] != self._subcommands[:1]:
            return False
        has_subcommands = not self._subcommands or wrappers.starts(self._subcommands, [*arguments, ""])
        return bool(has_subcommands) and self._wanted <= {*arguments, *self._meanings(arguments, _LETTERS)}

    def _meanings(self, words: Sequence[str], cluster: re.Pattern[str]) -> set[str]:
        """The words, with a cluster such as -rf taken apart and an option's attached value set apart."""
        found: list[str] = []
        for word in words:
            if cluster.fullmatch(word):
                found += (f"-{letter}" for letter in word[1:])
            else:
                found += word.split("=", 1) if word.startswith("-") else word.split()
        return {meaning for word in found for meaning in self._synonyms.get(word, word).split(" ")}


def _runs_scripts(program: str) -> bool:
    return program in (*SHELLS, ".", "source") or bool(INTERPRETER.fullmatch(program))
