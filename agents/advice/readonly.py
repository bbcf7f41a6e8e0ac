"""Recognises read-only shell commands from an allowlist, and finds the paths that they read.

A command counts only if every one of its options is listed here, so its remaining words are known to be paths.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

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
    # With one of these options it takes any number of operands, and still only lists.
    listing: str = ""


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
    "--no-patch --numstat --patch --shortstat --staged --stat --summary --unified --word-diff -z --exit-code --quiet "
    "--find-renames --ignore-all-space --merge-base --no-renames --raw --relative"
)
_GIT_LOG = Usage(
    f"{_GIT_DIFF} --abbrev-commit --all --date --decorate --first-parent --follow --format --graph --merges "
    "--no-merges --oneline --pretty --reverse -i --branches --cherry-pick --left-right --no-decorate --remotes --tags",
    "-G -n -S --after --author --before --grep --max-count --since --skip --until",
    joined="-U",
)
# Other settings, such as URLs and headers, may hold a token.
_PUBLIC_SETTING = r"(?i)user\.(name|email)|core\.(autocrlf|editor|hookspath)|init\.defaultbranch|pull\.rebase"
_GIT_REFS = "--contains --format --list --merged --no-color --no-merged --points-at --sort"
_LISTING = "-l --contains --list --merged --no-merged --points-at"
_USAGES = {
    "cat": Usage("-A -b -e -n -s -t -v"),
    "cd": Usage(most_paths=1),
    "cmp": Usage("-l -s"),
    "comm": Usage("-1 -2 -3"),
    "cut": Usage("-s", "-b -c -d -f"),
    "date": Usage("-I -R -u", script=r"\+.*", most_paths=0),
    "du": Usage("-a -c -h -k -s", "-d --max-depth"),
    "file": Usage("-b -i"),
    "grep": Usage(f"{_SEARCH} -E -h -I -L -r", "-A -B -C -e -m --exclude --exclude-dir --include", _ANY),
    "head": Usage("-q", "-c -n"),
    "ls": Usage("-1 -A -a -d -F -h -i -l -p -R -r -S -s -t --all --color"),
    "md5sum": Usage(),
    "nl": Usage("", "-b -w"),
    "pwd": Usage("-L -P"),
    "readlink": Usage("-e -f"),
    "realpath": Usage("-e"),
    "rg": Usage(f"{_SEARCH} -N -S -U --files --no-heading", "-A -B -C -e -g -m -T -t --glob --max-count --type", _ANY),
    "sed": Usage("-n", script=r"(\d+|\$)(,(\d+|\$))?p"),
    "sha256sum": Usage(),
    "sort": Usage("-f -h -n -r -u -V", "-k -t"),
    "stat": Usage("-L", "-c --format"),
    "tac": Usage(),
    "tail": Usage("-q", "-c -n"),
    "tree": Usage("-a -d -F", "-I -L"),
    "uniq": Usage("-c -d -i -u", most_paths=1),
    "wc": Usage("-c -L -l -m -w"),
    "git blame": Usage("-s -w", "-L"),
    "git branch": Usage(f"{_GIT_REFS} -a -r -v --all --remotes --show-current", most_paths=0, listing=_LISTING),
    "git check-ignore": Usage("-q -v --verbose"),
    "git config": Usage("--get --global --local", script=_PUBLIC_SETTING, most_paths=0),
    "git describe": Usage("--abbrev --all --always --long --tags"),
    "git diff": Usage(_GIT_DIFF, joined="-U"),
    "git grep": Usage(f"{_SEARCH} -E -h -I --cached --name-only", "-A -B -C -e", _ANY),
    "git log": _GIT_LOG,
    "git ls-files": Usage("-c -d -m -o -s -u -z --cached --exclude-standard --modified --others --stage --unmerged"),
    "git ls-tree": Usage("-d -l -r -t --name-only"),
    "git merge-base": Usage("--all --fork-point --is-ancestor"),
    "git reflog": Usage("--all --date --format --oneline", "-n", most_paths=0),
    "git reflog show": Usage("--date --format --oneline", "-n"),
    "git remote": Usage("-v --verbose", most_paths=0),
    "git remote get-url": Usage("--all --push"),
    "git rev-list": Usage("--all --count --first-parent --left-right --no-merges --reverse", "-n --max-count"),
    "git rev-parse": Usage(
        "-q --abbrev-ref --git-common-dir --git-dir --is-inside-work-tree --short --show-prefix --show-toplevel "
        "--symbolic-full-name --verify"
    ),
    "git shortlog": Usage("-e -n -s --all --no-merges"),
    "git show": _GIT_LOG,
    "git show-ref": Usage("--heads --tags --verify"),
    "git stash list": Usage(most_paths=0),
    "git stash show": Usage("--name-only --name-status --stat"),
    "git status": Usage("-b -s --branch --ignored --porcelain --short --untracked-files", joined="-u"),
    "git tag": Usage(f"{_GIT_REFS} -l", most_paths=0, joined="-n", listing=_LISTING),
    "git worktree list": Usage("--porcelain", most_paths=0),
}
# These open no file, whatever their arguments.
PATHLESS = frozenset(
    {"basename", "dirname", "echo", "false", "id", "nproc", "sleep", "tr", "true", "type", "uname", "which", "whoami"}
)
PROGRAMS = PATHLESS | {"find", *(name for name in _USAGES if " " not in name)}

# Lines that only describe the machine or print text. Yarn, Cargo and Go are left out, as a project picks their version.
_INQUIRY = re.compile(
    r"(bash|cc|clang|cmake|curl|g\+\+|gcc|git|make|node|npm|perl|php|python[\d.]*|rg|ruby|uv) --version"
    r"|(node|npm) -v|python[\d.]* -V|javac? --?version|command -[vV]( [\w.+-]+)+|date( -[IRu])?"
    r"|printf (?!-|.*%[^a-zA-Z]*n)(?s:.*)"
)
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
    if name.text in PATHLESS or _INQUIRY.fullmatch(command.target):
        return Reading()
    if name.text == "find":
        return _by_find(words)
    if name.text == "git":
        return _by_git(words)
    return _by_usage(name.text, words) if name.text in _USAGES else None


def git_folders(command: Command) -> list[Word]:
    """The folders that git is told to change to, one after the other."""
    before = command.words[: len(command.words) - len(command.arguments)] if command.program == "git" else ()
    return [folder for option, folder in pairwise(before) if option.text == "-C"]


def is_plain(word: Word) -> bool:
    """Whether bash would expand nothing in it but wildcards and the home folder."""
    # In zsh, which a host may use, two stars go down through every folder.
    return word.literal or (bool(_PLAIN_GLOB.fullmatch(word.source)) and "**" not in word.source)


def from_git_verb(words: Sequence[Word]) -> list[Word]:
    """Git's arguments, less the options before its subcommand that change nothing of what it does there."""
    while words and words[0].text in ("-C", "-P", "--no-optional-locks", "--no-pager"):
        words = words[2 if words[0].text == "-C" else 1 :]
    return list(words)


def _by_git(words: list[Word]) -> Reading | None:
    words = from_git_verb(words)
    for length in (2, 1):
        if (name := " ".join(["git", *(word.text for word in words[:length])])) in _USAGES:
            return _by_usage(name, words[length:])
    return None


def _by_usage(name: str, words: list[Word]) -> Reading | None:
    usage = _USAGES[name]
    split = options_and_operands(usage, words)
    if split is None:
        return None
    options, operands = split
    patterns = tuple(options.get("-e") or [word.text for word in operands[:1]])
    if usage.script and not options.keys() & {"-e", "--files"}:
        if not (operands and operands[0].literal and re.fullmatch(usage.script, operands[0].text)):
            return None
        operands = operands[1:]
    most = None if options.keys() & usage.listing.split() else usage.most_paths
    if most is not None and (len(operands) > most or not all(word.literal for word in operands)):
        return None
    if name == "git check-ignore":
        return Reading()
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


def options_and_operands(usage: Usage, words: list[Word]) -> tuple[dict[str, list[str]], list[Word]] | None:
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
