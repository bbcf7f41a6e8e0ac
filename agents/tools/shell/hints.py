"""Explains a command's failure where the sandbox may have caused it, and names the fix."""

import re
from collections.abc import Iterator

from agents.confine.sandbox import caches, discovery, worktrees
from agents.tools.base import Context
from agents.tools.shell.hiding_notes import hiding_rules

MAX_PROGRAMS_NAMED = 5
# As bash, dash, env, make and Node say it.
PROGRAM_MISSING = re.compile(
    r"(?:: |spawn )['‘]?([\w][\w.+-]{0,63})['’]?(?:: (?:command )?not found| ENOENT)"
    r"|(?:env|make(?:\[\d+\])?): ['‘]?([\w][\w.+-]{0,63})['’]?: No such file"
)
# Other programs also say "not found", of things that are no program.
SHELL_COMPLAINT = re.compile(
    r"(?m)^(?:.*: command not found|\S*sh: \d+: \S+ not found|(?:\S*/)?env: .*No such file.*)$"
)
MISTYPED_PATH = re.compile(
    r"(?m)^(?:cat|cp|find|grep|head|ls|mv|rm|sed|stat|tail|wc|\S+ line \d+: cd): .*No such file.*$"
)
SOMETHING_MISSING = re.compile(
    r"No such file|not found|not a git repository|unknown repository extension|No module named|doesn't exist"
    r"|Cannot find module|rustup could not|JAVA_HOME"
)
NOT_RENAMED = re.compile(r"cross-device link|EXDEV")
NO_NETWORK = re.compile(
    r"Network is unreachable|Could(?: not|n't) resolve|name resolution|EAI_AGAIN|ENETUNREACH|UnknownHost|Unknown host"
    r"|dial tcp|dns error|All attempts to connect|offline mode|NO_OFFLINE|ENOTCACHED|from versions: none",
    re.IGNORECASE,
)
NOBODY_LISTENS = re.compile(r"Connection refused|ECONNREFUSED|Failed to connect to (?:localhost|127\.)", re.IGNORECASE)
GIT_NOT_SIGNED_IN = re.compile(r"could not read (?:Username|Password) for|Could not read from remote|cannot run ssh")
READ_ONLY = re.compile(r"Read-only file system|EROFS", re.IGNORECASE)
AROUND_PROXY = re.compile(r"dial tcp (?:127\.0\.0\.1|\[::1\]):(\d+): connect: connection refused")
NESTED_SANDBOX = re.compile(r"No usable sandbox|SUID sandbox|Failed to move to new namespace|sandboxing failed")


def hints(output: str, context: Context, *, failed: bool, offline: bool) -> Iterator[str]:
    # A pipe or a later command hides the exit code of these two.
    if "not found" in output or failed:
        yield from _missing_programs(output, context)
    if READ_ONLY.search(output):
        yield "Commands can write only in the workspace, /tmp and their own home folder. Use a path in one of those."
    if not failed:
        return
    unreached = offline and NO_NETWORK.search(output)
    missing = SOMETHING_MISSING.search(MISTYPED_PATH.sub("", SHELL_COMPLAINT.sub("", output)))
    if unreached or SOMETHING_MISSING.search(output):
        lacking = _lacking(discovery.discover(context.workspace), context)
        suspected = (each for each in lacking if missing or each in output or (unreached and caches.cache_at(each)))
        if folders := list(suspected):
            yield f"Commands cannot see {', '.join(folders)}. If this one needs that, {_ask(context)}"
        if (folder := worktrees.git_folder(context.workspace)) and _lacking([folder], context):
            yield f"Commands cannot see {folder}. If this one needs it, ask the operator to add it as a toolchain."
    yield from hiding_rules(output, context)
    if NOT_RENAMED.search(output):
        yield "A folder that already exists cannot be renamed in one step here. Move it with `mv`, which copes."
    if NESTED_SANDBOX.search(output):
        yield "A browser cannot start its own sandbox inside this one. Start it with `--no-sandbox`."
    if not offline and (found := AROUND_PROXY.search(output)):
        yield (
            f"Go skips the proxy for `localhost` and 127.0.0.1. To reach the operator's machine, write `LOCALHOST` in "
            f"capitals in the address, and name localhost:{found[1]} in `network`."
        )
    if GIT_NOT_SIGNED_IN.search(output):
        yield (
            "Git has none of the operator's keys here. Once the operator has run `seatwarden secret set GH_TOKEN "
            "--forge HOST`, it signs in by itself, also for an SSH remote."
        )
    if offline and NOBODY_LISTENS.search(output):
        yield (
            "Each command has a localhost of its own. Start a server with shell.start if you have it, and otherwise in "
            "the command that uses it. A service on the operator's machine must be one of the seat's private hosts, "
            "and be named in `network`."
        )
    elif unreached:
        yield "The command had no network. Name the hosts that it needs in `network`."


def _missing_programs(output: str, context: Context) -> Iterator[str]:
    programs = dict.fromkeys(found[1] or found[2] for found in PROGRAM_MISSING.finditer(output))
    complaints = "\n".join(SHELL_COMPLAINT.findall(output))
    not_run = {found[1] or found[2] for found in PROGRAM_MISSING.finditer(complaints)}
    for program in list(programs)[:MAX_PROGRAMS_NAMED]:
        needed = [folder for folder in discovery.needed_by(program, context.workspace) if not caches.cache_at(folder)]
        if folders := _lacking(needed, context):
            cause = f"The operator has {program} in {', '.join(folders)}, which commands cannot see."
            yield f"{cause} To use it, {_ask(context, program)}"
        elif program in not_run:
            yield (
                f"{program} is not on the PATH. If the project has it, name its folder, such as .venv/bin or "
                f"node_modules/.bin. Otherwise install it there, or {_ask(context, program)}"
            )


def _lacking(folders: list[str], context: Context) -> list[str]:
    return [folder for folder in folders if folder not in (*context.reach.toolchains, context.reach.git_folder)]


def _ask(context: Context, *programs: str) -> str:
    command = " ".join(["seatwarden seat toolchains", context.seat, *programs])
    return f"ask the operator to add it as a toolchain: `{command}`."
