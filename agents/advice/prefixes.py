"""How much of a command a grant or a rule covers: its first words where they say what it does, or else all of it.

A program stands for all its uses only if it is a known tool or the project's own script. Any other might run whatever
its arguments name, so its first argument is part of what is granted.
"""

import re

from agents.advice import readonly
from agents.policy.bash import wrappers
from agents.policy.bash.command import SHELLS, Command
from agents.policy.bash.launchers import INTERPRETER, LAUNCHERS

MAX_SCOPE_LENGTH = 300

# Their arguments choose files and settings, not another program to run.
TOOLS = re.compile(
    r"autopep8|bandit|biome|black|c\+\+|cc|clang(\+\+|-format|-tidy)?|codespell|ctest|cypress|eslint|flake8|g\+\+|gcc"
    r"|gofmt|goimports|golangci-lint|isort|javac|jest|jq|markdownlint|mkdir|mocha|mypy|ninja|oxlint|php-cs-fixer"
    r"|phpstan|phpunit|prettier|py\.test|pylint|pyright|pytest|rspec|rubocop|ruff|rustc|rustfmt|shellcheck|shfmt|sleep"
    r"|sphinx-build|stylelint|touch|tsc|unittest|venv|vite|vitest|vue-tsc|webpack|yamllint"
)
# The next word names one of the project's tasks, or a further subcommand.
_BEFORE_TASK = re.compile(
    r"(bun|composer|mise|npm|pnpm|yarn) run(-script)?|deno task|(aws|az|gh|gcloud) .*|uv pip"
    r"|git (remote|stash|worktree)|(bun|npm|pnpm|yarn) (create|init)"
)
# The next word names a program.
_BEFORE_PROGRAM = re.compile(r"bunx|corepack|cross-env|npx|pnpx|uvx|\S+ (dlx|exec|run|x)|go tool")
# With other arguments, these would delete, send or run something else altogether.
_ONLY_WHOLE = re.compile(
    r"[gm]?awk|chmod|chown|cp|curl|dd|export|kill(all)?|ln|mv|nc|pkill|rm|rsync|scp|tar|tee|truncate|wget"
    r"|cmd(\.exe)?|concurrently|duckdb|gdb|hyperfine|mongosh|mysql|powershell(\.exe)?|psql|pwsh|redis-cli|screen"
    r"|script|sqlite3|tmux|git (branch|checkout|clean|config|reset|restore)"
    r"|(asdf|fnm|nix|nvm|rustup|volta) run|(fnm|nvm) exec|(npm|yarn) (explore|node|workspaces?)|\S+ (eval|runner|shell)"
)
_TAKE_ARGUMENTS_FROM_INPUT = {"parallel", "xargs"}
_SCRIPT = re.compile(r".+\.(bash|[cm]?[jt]sx?|go|php|pl|py|rb|sh|zsh)|(?!(.*/)?\.?s?bin/)[^/@].*/.*")
_WITH_TASKS = {"gradlew", "manage.py", "mvnw"}
_NAME = re.compile(r"[\w./@][\w./@:+-]*")


def scope(command: Command) -> str:
    """Empty where nothing standing may cover the command."""
    if command.opaque or not command.words:
        return ""
    words = [str(word) for word in command.words]
    length = _length(words) if command.target == " ".join(words) else 0
    # A package manager also runs a program by its name, as in `yarn tsx a.ts`.
    if length and not is_interpreter(words[length - 1]):
        return f"prefix:{' '.join(words[:length])}"
    return "" if _is_told_by_input(command) else whole(command)


def whole(command: Command) -> str:
    """The scope of this very command and no other."""
    certain = all(map(readonly.is_plain, command.words)) and len(command.target) <= MAX_SCOPE_LENGTH
    return f"command:{command.target}" if certain else ""


def _length(words: list[str]) -> int:
    """How many words say what the command does, or 0 if only all of them do."""
    at = 0
    while at < len(words) and _NAME.fullmatch(words[at]):
        program, following = words[at].rpartition("/")[2], words[at + 1 : at + 2]
        if TOOLS.fullmatch(program):
            return at + 1
        if _ONLY_WHOLE.fullmatch(program) or program in readonly.PROGRAMS or program in LAUNCHERS:
            return 0
        if _BEFORE_PROGRAM.fullmatch(program) or (is_interpreter(program) and following == ["-m"]):
            at += 2 if following == ["-m"] else 1
            continue
        if is_interpreter(program) and _WITH_TASKS.intersection(following):
            at += 1
            continue
        if _SCRIPT.fullmatch(words[at]) and not (is_interpreter(program) or program in _WITH_TASKS):
            return at + 1
        name = " ".join([program, *following])
        if not (following and _NAME.fullmatch(following[0])) or _ONLY_WHOLE.fullmatch(name):
            return 0
        if _BEFORE_TASK.fullmatch(name):
            return at + 3 if len(words) > at + 2 and _NAME.fullmatch(words[at + 2]) else 0
        if [program, *following, "_"] in wrappers.FORMS or [program, "_"] in wrappers.FORMS:
            return 0
        if not _BEFORE_PROGRAM.fullmatch(name):
            return 0 if name in wrappers.NAMES or [program] in wrappers.FORMS else at + 2
        at += 2
    return 0


def is_interpreter(program: str) -> bool:
    return program in SHELLS or program in ("ts-node", "tsx") or bool(INTERPRETER.fullmatch(program))


def _is_told_by_input(command: Command) -> bool:
    """Whether the same words could do something else next time, with other text piped in."""
    if command.program in readonly.PROGRAMS or command.program == "tee":
        return False
    names = [word.text.rpartition("/")[2] for word in command.words if not word.text.startswith("-")]
    return (
        any(redirect.operator.startswith("<") for redirect in command.redirects)
        or any(map(is_interpreter, names[-1:]))
        or not _TAKE_ARGUMENTS_FROM_INPUT.isdisjoint(names)
    )
