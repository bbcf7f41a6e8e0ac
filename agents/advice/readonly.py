"""Recognises read-only shell commands from an allowlist, and finds the paths that they read.

A command counts only if every one of its options is listed here, so its remaining words are known to be paths.
"""

import re
from dataclasses import dataclass, field

from agents.advice import paths
from agents.policy.bash.command import Command, Word


@dataclass(frozen=True)
class Usage:
    flags: str = ""  # options that take no value, or one after "="
    valued: str = ""  # options that take a value, which is never a path
    # Its first operand is a pattern or script of this form, unless `-e` gave one.
    script: str = ""
    most_paths: int | None = None
    joined: str = ""  # options that take a value only in the same word, as in -U3


@dataclass(frozen=True)
class Reading:
    paths: tuple[Word, ...] = ()
    # It reads every file under those paths, hidden ones too, or those whose names fit `only`.
    recursive: bool = False
    only: tuple[str, ...] = ()
    # Each option's values, and for a search what it looks for.
    options: dict[str, list[str]] = field(default_factory=dict, compare=False)
    patterns: tuple[str, ...] = field(default=(), compare=False)


_ANY = r"(?s).*"
_SEARCH = "-c -F -H -i -l -n -o -q -s -v -w -x -P --color --count --fixed-strings --ignore-case --line-number"
_GIT_DIFF = (
    "-b -M -p -s -w --cached --check --color --diff-filter --name-only --name-status --no-color --no-ext-diff "
    "--no-patch --numstat --patch --shortstat --staged --stat --summary --unified --word-diff"
)
_GIT_LOG = Usage(
    f"{_GIT_DIFF} --abbrev-commit --all --date --decorate --first-parent --follow --format --graph --merges "
    "--no-merges --oneline --pretty --reverse",
    "-G -n -S --author --grep --max-count --since --until",
    joined="-U",
)
_USAGES = {
    "cat": Usage("-A -b -e -n -s -t -v"),
    "cd": Usage(most_paths=1),
    "cut": Usage("-s", "-b -c -d -f"),
    "du": Usage("-a -c -h -k -s", "-d --max-depth"),
    "file": Usage("-b -i"),
    "grep": Usage(f"{_SEARCH} -E -h -I -L -r", "-A -B -C -e -m --exclude --exclude-dir --include", _ANY),
    "head": Usage("-q", "-c -n"),
    "ls": Usage("-1 -A -a -d -F -h -i -l -p -R -r -S -s -t --all --color"),
    "nl": Usage("", "-b -w"),
    "pwd": Usage("-L -P"),
    "rg": Usage(f"{_SEARCH} -N -S -U --files --no-heading", "-A -B -C -e -g -m -T -t --glob --max-count --type", _ANY),
    "sed": Usage("-n", script=r"(\d+|\$)(,(\d+|\$))?p"),
    "sort": Usage("-f -h -n -r -u -V", "-k -t"),
    "stat": Usage(),
    "tail": Usage("-q", "-c -n"),
    "tree": Usage("-a -d -F", "-I -L"),
    "uniq": Usage("-c -d -i -u", most_paths=1),
    "wc": Usage("-c -L -l -m -w"),
    "git blame": Usage("-s -w", "-L"),
    "git branch": Usage("-a -r -v --all --list --show-current", most_paths=0),
    "git diff": Usage(_GIT_DIFF, joined="-U"),
    "git log": _GIT_LOG,
    "git ls-files": Usage("-c -d -m -o --cached --exclude-standard --modified --others"),
    "git rev-parse": Usage("--abbrev-ref --is-inside-work-tree --short --show-toplevel --verify"),
    "git show": _GIT_LOG,
    "git status": Usage("-b -s --branch --ignored --porcelain --short --untracked-files", joined="-u"),
}
# These open no file, whatever their arguments.
PATHLESS = frozenset({"basename", "dirname", "echo", "false", "true", "uname", "which", "whoami"})
PROGRAMS = PATHLESS | {"find", *(name for name in _USAGES if " " not in name)}

_FIND_FLAGS = {"!", "(", ")", "-a", "-and", "-empty", "-not", "-o", "-or", "-print", "-print0", "-prune"}
_FIND_VALUED = {"-iname", "-ipath", "-maxdepth", "-mindepth", "-mmin", "-mtime", "-name", "-path", "-size", "-type"}
_PLAIN_GLOB = re.compile(r"(~/|~$)?[\w./*?@+=-]*")
_BY_ENDING = re.compile(r"[^{}]*\.(\w+|\{[\w,]+\})")
_NOT_AN_OPTION = re.compile(r"(?s)[^-].*|-?\d*")


def reading(command: Command) -> Reading | None:
    """What the command reads, or None unless it is certain that it does nothing else."""
    if command.opaque or not command.words or command.target != " ".join(map(str, command.words)):
        return None
    name, *words = command.words
    if not all(map(is_plain, words)):
        return None
    if name.text in PATHLESS:
        return Reading()
    if name.text == "find":
        return _by_find(words)
    if name.text == "git" and words and words[0].text == "--no-pager":
        words = words[1:]
    if name.text == "git" and words:
        name, words = Word(f"git {words[0].text}"), words[1:]
    return _by_usage(name.text, words) if name.text in _USAGES else None


def is_plain(word: Word) -> bool:
    """Whether bash would expand nothing in it but wildcards and the home folder."""
    # In zsh, which a host may use, two stars go down through every folder.
    return word.literal or (bool(_PLAIN_GLOB.fullmatch(word.source)) and "**" not in word.source)


def _by_usage(name: str, words: list[Word]) -> Reading | None:
    usage = _USAGES[name]
    split = _options_and_operands(usage, words)
    if split is None:
        return None
    options, operands = split
    patterns = tuple(options.get("-e") or [word.text for word in operands[:1]])
    if usage.script and not options.keys() & {"-e", "--files"}:
        if not (operands and operands[0].literal and re.fullmatch(usage.script, operands[0].text)):
            return None
        operands = operands[1:]
    if usage.most_paths is not None and (len(operands) > usage.most_paths or not all(w.literal for w in operands)):
        return None
    # Going up or back, as in a loop, could end anywhere.
    if name == "cd" and (not operands or operands[0].text == "-" or ".." in operands[0].text):
        return None
    if name == "rg" and not all(map(_is_harmless, [*options.get("-g", ()), *options.get("--glob", ())])):
        return None
    if name == "grep" and "-r" in options:
        # After an --exclude, grep also reads the files that fit no --include.
        only = () if "--exclude" in options else tuple(options.get("--include", ()))
        return Reading(tuple(operands) or (Word("."),), recursive=True, only=only, options=options, patterns=patterns)
    return Reading(tuple(operands), options=options, patterns=patterns)


def _is_harmless(glob: str) -> bool:
    """A glob makes ripgrep read even the hidden and ignored files that fit it, so it must spell out their ending."""
    return glob.startswith("!") or (bool(_BY_ENDING.fullmatch(glob)) and not paths.credential_sought(glob))


def _options_and_operands(usage: Usage, words: list[Word]) -> tuple[dict[str, list[str]], list[Word]] | None:
    flags, valued, joined = usage.flags.split(), usage.valued.split(), usage.joined.split()
    options: dict[str, list[str]] = {}
    operands: list[Word] = []
    rest = iter(words)
    for word in rest:
        text = word.text
        if text == "--":
            operands += rest
        elif not text.startswith("-") or text == "-":
            operands.append(word)
        elif not text[1:].isdigit():
            for option, attached in _cluster(text, valued + joined):
                follows = option in valued and attached is None
                value = next(rest, Word("")) if follows else Word(attached or "")
                # Programs differ on whether a value that looks like an option is taken as one.
                doubtful = follows and not (value.literal and _NOT_AN_OPTION.fullmatch(value.text))
                if doubtful or option not in flags + valued + joined:
                    return None
                options.setdefault(option, []).append(value.text)
    return options, operands


def _cluster(text: str, valued: list[str]) -> list[tuple[str, str | None]]:
    """The options in one word, each with the value that is attached to it, which may be an empty one."""
    if text.startswith("--"):
        option, equals, value = text.partition("=")
        return [(option, value if equals else None)]
    end = next((at for at in range(1, len(text)) if f"-{text[at]}" in valued), len(text) - 1)
    return [*((f"-{letter}", None) for letter in text[1:end]), (f"-{text[end]}", text[end + 1 :] or None)]


def _by_find(words: list[Word]) -> Reading | None:
    count = next((at for at, word in enumerate(words) if word.text.startswith(("-", "!", "("))), len(words))
    tests = iter(words[count:])
    for test in tests:
        if test.text not in _FIND_FLAGS and not (test.text in _FIND_VALUED and next(tests, Word("")).literal):
            return None
    return Reading(tuple(words[:count]))
