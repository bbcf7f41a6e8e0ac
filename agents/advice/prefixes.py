"""How much of a command a grant or a rule covers: its prefix where that says what it does, or else all of it."""

import re

from agents.advice import readonly
from agents.policy.bash.command import Command
from agents.policy.bash.launchers import INTERPRETER, SHELLS

LONGEST_SCOPE = 300

_WITH_SUBCOMMANDS = re.compile(
    r"apt(-get)?|aws|brew|bun|bundle|cargo|composer|deno|docker|dotnet|gcloud|gh|git|go|gradlew?|helm|just|kubectl"
    r"|make|mvn|npm|pdm|pip3?|pipenv|pnpm|podman|poetry|rake|swift|systemctl|terraform|uv|yarn"
)
# What these do is named by the word after them.
_RUNNERS = re.compile(r"bunx|npx|uvx|(bundle|npm|pnpm) exec|(bun|npm|pdm|pipenv|pnpm|poetry|uv|yarn) run|(aws|gh) .*")
# With other arguments, these would delete, send or run something else altogether.
_ONLY_WHOLE = re.compile(
    r"[gm]?awk|busybox|chmod|chown|chroot|cp|curl|dd|doas|env|export|flock|kill(all)?|ln|mv|nc|pkill|rm|rsync|scp|ssh"
    r"|su|sudo|tar|tee|truncate|wget|xargs|git (checkout|clean|config|rebase|reset|restore)|(docker|podman) (exec|run)"
)
_NAME = re.compile(r"[\w./@][\w./@:+-]*")


def scope(command: Command) -> str:
    """Empty where nothing standing may cover the command."""
    if command.opaque or not command.words:
        return ""
    words = [str(word) for word in command.words]
    length = _length(words) if command.target == " ".join(words) else 0
    if length:
        return f"prefix:{' '.join(words[:length])}"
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
        if _ONLY_WHOLE.fullmatch(name) or name in readonly.PROGRAMS:
            return 0
        if not _RUNNERS.fullmatch(name):
            return length
    return 0
