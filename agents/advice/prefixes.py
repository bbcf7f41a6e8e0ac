"""How much of a command a grant or a rule covers: its prefix where that says what it does, or else all of it."""

import re

from agents.advice import readonly
from agents.policy.bash import wrappers
from agents.policy.bash.command import SHELLS, Command
from agents.policy.bash.launchers import INTERPRETER, LAUNCHERS

LONGEST_SCOPE = 300

_WITH_SUBCOMMANDS = re.compile(
    r"apt(-get)?|aws|brew|bun|bundle|cargo|composer|conda|deno|docker|dotnet|gcloud|gh|git|go|gradlew?|helm|just|kubectl"
    r"|make|mvn|npm|pdm|pip[3x]?|pipenv|pnpm|podman|poetry|rake|swift|systemctl|terraform|uv|yarn"
)
# What these do is named by the word after them.
_NAMED_BY_NEXT = re.compile(
    r"bunx|npx|uvx|(bun|bundle|npm|pnpm|yarn) (dlx|exec|x)|(aws|gh) .*"
    r"|(bun|conda|deno|go|npm|pdm|pipenv|pipx|pnpm|poetry|uv|yarn) run"
)
# With other arguments, these would delete, send or run something else altogether.
_ONLY_WHOLE = re.compile(
    r"[gm]?awk|chmod|chown|cp|curl|dd|export|kill(all)?|ln|mv|nc|pkill|rm|rsync|scp|tar|tee|truncate|wget"
    r"|git (checkout|clean|config|reset|restore)|deno eval"
)
_NAME = re.compile(r"[\w./@][\w./@:+-]*")


def scope(command: Command) -> str:
    """Empty where nothing standing may cover the command."""
    if command.opaque or not command.words:
        return ""
    words = [str(word) for word in command.words]
    length = _length(words) if command.target == " ".join(words) else 0
    return f"prefix:{' '.join(words[:length])}" if length else whole(command)


def whole(command: Command) -> str:
    """The scope of this very command and no other."""
    certain = all(map(readonly.is_plain, command.words)) and len(command.target) <= LONGEST_SCOPE
    return f"command:{command.target}" if certain else ""


def _length(words: list[str]) -> int:
    """How many words say what the command does, or 0 if only all of them do."""
    length = 0
    while length < len(words) and _NAME.fullmatch(words[length]):
        program = words[length].rpartition("/")[2]
        if (program in SHELLS or INTERPRETER.fullmatch(program)) and words[length + 1 : length + 2] == ["-m"]:
            length += 2
            continue
        takes_more = program in SHELLS or INTERPRETER.fullmatch(program) or _WITH_SUBCOMMANDS.fullmatch(program)
        name = " ".join([program, *words[length + 1 : length + 2]]) if takes_more else program
        length += 2 if takes_more else 1
        if length > len(words) or not _NAME.fullmatch(words[length - 1]):
            return 0
        if _ONLY_WHOLE.fullmatch(name) or name in readonly.PROGRAMS or name in LAUNCHERS:
            return 0
        if not _NAMED_BY_NEXT.fullmatch(name):
            return 0 if name in wrappers.NAMES else length
    return 0
