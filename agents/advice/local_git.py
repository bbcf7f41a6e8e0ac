"""Recognises the git commands that stay in the repository and lose no work.

Whatever talks to a remote, discards uncommitted changes or deletes the last name of a commit is left out.
"""

import re
from collections.abc import Callable

from agents.advice import readonly
from agents.policy.bash.command import Command, Word

_WITH_ANY_ARGUMENTS = re.compile(
    r"add|am|apply|blame|cat-file|check-(attr|ignore)|cherry(-pick)?|commit|describe|diff(-files|-index|-tree)?"
    r"|for-each-ref|format-patch|grep|init|log|ls-(files|tree)|merge(-base|-tree)?|name-rev|range-diff"
    r"|rev-(list|parse)|revert|shortlog|show(-ref)?|status"
)
# The only options that these may have. Git takes any unambiguous start of an option, so a list of bad ones would leak.
_OPTIONS = {
    "bisect": "",
    "branch": "-a -d -m -r -t -u -v -vv --all --contains --delete --format --list --merged --move --no-merged "
    "--set-upstream-to --show-current --sort --track --unset-upstream",
    "checkout": "- -b -q -t --detach --no-track --quiet --track",
    "mv": "-- -k -v",
    "rebase": "-i -q --abort --autosquash --autostash --continue --interactive --keep-base --no-verify --onto --quiet "
    "--root --skip --update-refs",
    "reflog": "-n --all --date --format --oneline",
    "reset": "-- -q --mixed --quiet --soft",
    "restore": "-- -q -S --staged",
    "rm": "-- -q -r --cached --ignore-unmatch --quiet",
    "stash": "-- -k -m -p -q -u --include-untracked --index --keep-index --message --quiet --staged --stat",
    "switch": "- -c -d -q -t --create --detach --no-track --quiet --track",
    "tag": "-a -l -m -n --annotate --contains --list --message --points-at --sort",
    "worktree": "-b -q --detach --porcelain",
}
_UNSAFE_ACTIONS = {
    "bisect": {"run"},
    "reflog": {"delete", "drop", "expire"},
    "stash": {"clear", "drop"},
    "worktree": {"move", "prune", "remove"},
}
_HARMLESS_SETTING = re.compile(
    r"(user\.(name|email)|color\.\w+|advice\.\w+|core\.quotepath)=.*|(core\.(editor|pager)|sequence\.editor)=(:|cat|true)",
    re.IGNORECASE,
)
_REVISION = re.compile(r"[\w@][\w./@{}^~+-]*")


def is_safe(command: Command, exists: Callable[[str], bool]) -> bool:
    """`exists` says whether a word names a file, from any folder that the command may run in."""
    if not command.arguments or not _has_plain_options(command):
        return False
    verb, *words = command.arguments
    if _WITH_ANY_ARGUMENTS.fullmatch(verb.text):
        return True
    if verb.text not in _OPTIONS or not all(map(_is_known, words)):
        return False
    options = {word.text.partition("=")[0] for word in words if re.fullmatch(r"-(?!\d+$).*", word.text)}
    operands = [word.text for word in words if not word.text.startswith("-")]
    if not options <= set(_OPTIONS[verb.text].split()) or _UNSAFE_ACTIONS.get(verb.text, set()) & set(operands[:1]):
        return False
    if verb.text == "restore":
        return bool(options & {"-S", "--staged"})
    if verb.text == "checkout" and "-b" not in options:
        # Given a path, it overwrites that path's uncommitted changes.
        return len(operands) <= 1 and all(_REVISION.fullmatch(name) and not exists(name) for name in operands)
    return True


def _is_known(word: Word) -> bool:
    """Bash leaves the tilde of HEAD~1 and the braces of stash@{0} alone."""
    return readonly.is_plain(word) or bool(_REVISION.fullmatch(word.source))


def _has_plain_options(command: Command) -> bool:
    """Those before the subcommand. The caller sees to it that the folder after -C is in the workspace."""
    words = iter(command.words[1 : -len(command.arguments)])
    for word in words:
        if word.text in ("-C", "-c"):
            value = next(words, Word(""))
            if not (value.literal and (word.text == "-C" or _HARMLESS_SETTING.fullmatch(value.text))):
                return False
        elif word.text not in ("-P", "--no-optional-locks", "--no-pager"):
            return False
    return True
