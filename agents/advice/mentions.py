"""Recognises the commands that name a credential file without showing what it holds.

Such a command is judged like any other. Every other use of a credential file stays denied.
"""

import re
from itertools import pairwise

from agents.policy.bash.command import Command, Word

_NAMES_ONLY = frozenset({"ls", "stat", "test", "[", "[[", "realpath", "readlink"})
# Each git subcommand with the options that it may have, and those of which it needs one.
_GIT = {
    "check-ignore": (r"-[nqvz]+|--(verbose|quiet|no-index|non-matching)", ""),
    "ls-files": (r"-[cdimostvz]+|--(cached|error-unmatch|exclude-standard|ignored|modified|others|stage)", ""),
    "status": (r"-[bs]+|-u\w*|--(short|porcelain|ignored|branch|untracked-files)(=\w+)?", ""),
    "log": (r"-n|-n?\d+|--(all|oneline|follow|full-history|name-only|name-status|stat|diff-filter=\w+)", ""),
    "rm": (r"-[fqr]+|--(cached|force|quiet|ignore-unmatch)", "--cached"),
    "update-index": (r"--(no-)?(assume-unchanged|skip-worktree)", ""),
    "reset": (r"-q|--quiet", ""),
    "restore": (r"-[qsSW]|--(quiet|staged|worktree|ours|theirs|source(=.*)?)", ""),
    "checkout": (r"-q|--(quiet|ours|theirs)", ""),
}
_EXCLUDES = re.compile(r"--(exclude|ignore|ignore-pattern)")
_LOADS = re.compile(r"--(env-?file(-if-exists)?|env-path|dotenv(-path)?)")
_LOADERS = {"dotenv": ("-e", "-f"), "dotenvx": ("-f",), "env-cmd": ("-f", "--file")}
# With one of these, a program that loads the file goes on to print it.
_PRINTS_VARIABLES = frozenset({"config", "convert", "env", "printenv", "get", "list", "-p", "--print"})


def only_names(command: Command, word: Word) -> bool:
    """Whether the command uses the file's name, or git's record of it, and prints nothing of its content."""
    if command.opaque:
        return False
    texts = [each.text for each in command.arguments]
    if command.program == "git":
        while texts[:1] in (["-C"], ["--no-pager"]):
            texts = texts[2 if texts[0] == "-C" else 1 :]
        if not texts or texts[0] not in _GIT:
            return False
        allowed, needed = _GIT[texts[0]]
        options = [text for text in texts[1:] if text.startswith("-") and text != "--"]
        return all(re.fullmatch(allowed, option) for option in options) and (not needed or needed in options)
    return command.program in _NAMES_ONLY or bool(_EXCLUDES.fullmatch(_option_before(command, word)))


def loads(command: Command, word: Word) -> bool:
    """Whether the command hands the file to a program as its variables, as many programs take `.env` unasked."""
    option, texts = _option_before(command, word), {each.text for each in command.words}
    by_loader = any(option in _LOADERS.get(text, ()) for text in texts)
    return (by_loader or bool(_LOADS.fullmatch(option))) and texts.isdisjoint(_PRINTS_VARIABLES)


def is_copy_target(command: Command, word: Word) -> bool:
    """Whether the word is where `cp` writes to."""
    return command.program == "cp" and word is command.words[-1]


def _option_before(command: Command, word: Word) -> str:
    if word.text.startswith("--"):
        return word.text.partition("=")[0]
    return next((before.text for before, each in pairwise(command.words) if each is word), "")
