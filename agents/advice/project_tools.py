"""Decides which of a host's commands the one grant for the project's own tools and local git covers.

An agent that may edit files and run the tests can already run any code, so a card for each program protects nothing.
What is left out is what says that it reaches outside or destroys, and programs of which nothing is known. That guards
against mistakes. It does not confine.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.advice import local_git, loopback, prefixes, readonly
from agents.advice.file_facts import FileFacts, Lookup
from agents.policy.bash.command import SHELLS, Command, Word

_PROGRAM_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin")

_FILE_TOOLS = re.compile(
    r"[gm]?awk|base64|chmod|column|cp|diff|find|gunzip|gzip|hexdump|jq|ln|mkdir|mv|od|paste|patch|tee|touch|xxd|zcat"
)
_HARMLESS = re.compile(r":|\[|df|exit|free|jobs|lsof|mktemp|nproc|pgrep|popd|printf|ps|pushd|seq|ss|test|wait")
_TASK_RUNNERS = re.compile(
    r"bazel|cmake|coverage|django-admin|flask|g?make|gradle|gunicorn|java|just|lua|meson|mvn|next|nox|playwright|rails"
    r"|rake|sbt|task|tox|turbo|uvicorn"
)
_SCRIPTS = r"(build|check|dev|fmt|format|lint|start|test|type-?check)(:\S+)?|list|ls|run|run-script|t|why"
# The subcommands that are covered, of programs that also install or publish.
_SUBCOMMANDS = {
    **dict.fromkeys(("bun", "npm", "pnpm", "yarn"), _SCRIPTS),
    **dict.fromkeys(("pip", "pip3"), "check|freeze|list|show"),
    "cargo": "bench|build|check|clippy|doc|fmt|metadata|nextest|run|test|tree",
    "composer": "run|run-script|show|test|validate",
    "deno": "check|fmt|lint|run|task|test",
    "dotnet": "build|format|run|test",
    "go": "build|doc|fmt|generate|list|run|test|version|vet",
    "mix": "compile|format|test",
    "poetry": "build|check|show",
    "pre-commit": "run",
    "swift": "build|run|test",
    "uv": "build|tree|venv",
}
_BEFORE_PROGRAM = re.compile(r"(hatch|pdm|pipenv|pixi|poetry|uv) run|(bundle|npm|pnpm|yarn) exec")
_VALUED_OPTION = re.compile(r"-[CFw]|--(cwd|dir|directory|extra|filter|group|package|prefix|project|python|workspace)")
_FLAG = re.compile(
    r"-[qrs]?|--(|all-extras|dev|frozen|locked|no-install|no-sync|offline|quiet|silent|workspaces)|\+\S+"
)
# Clients of other systems, which a project may have among its dependencies.
_CLIENTS = re.compile(
    r"ansible.*|aws.*|az|cdk|fab|firebase|flyctl|gcloud|gh(-pages)?|heroku|hf|https?|huggingface-cli|lerna|netlify|np"
    r"|pipx|pulumi|rimraf|serverless|sls|smtplib|supabase|terraform|twine|uvx|vercel|wrangler"
)
# A task, script or setting whose name says that it reaches outside, destroys, or takes further commands from its input.
_TELLING_NAME = re.compile(
    r"(?<![a-z])((re|un)?(deploy(ment)?|install|publish)|(db)?shell|console|delete|destroy|download|drop(db)?|fetch|flush"
    r"|i?pdb|ipython|login|nuke|prod(uction)?|proxy|prune|purge|push|release|repl|reset|rollback|ssh|staging|sync"
    r"|teardown|upload|wipe)(?![a-z])",
    re.IGNORECASE,
)
_TELLING_CODE = re.compile(
    r"(?i)\b(aiohttp|axios|boto3|child_process|curl|exec\w*|fetch|httpx?|https|popen|remove\w*|requests|rm(dir|tree)?"
    r"(sync)?|smtplib|socket|spawn\w*|subprocess|system|unlink\w*|urllib|(delete\s+from|drop\s+\w+|truncate))\b"
)
_TEST_FILE = re.compile(r"^test_|[._](spec|test)\.")
_BUILD_SETTING = re.compile(r"--release|NODE_ENV=\w+|-DCMAKE_BUILD_TYPE=\w+")
# As in `go run example.com/tool@latest`, which downloads it.
_VERSIONED = re.compile(r"\w@(latest|v?\d)")
_URL = re.compile(r"\w+://\S+")
_SECRET_VARIABLE = re.compile(r"(?i)\$\{?\w*(auth|credential|key|pass|secret|token|url)")
_GIT_VARIABLE = re.compile(r"GIT_(?!(AUTHOR|COMMITTER)_|(EDITOR|PAGER|SEQUENCE_EDITOR)=)")


@dataclass(frozen=True)
class Project:
    """The workspace, as the commands of one line find it."""

    facts: FileFacts
    # The folders that the command may run in.
    folders: Sequence[str]
    own_ports: tuple[int, ...]

    def covers(self, command: Command) -> bool:
        """The caller rules out commands that name a path outside the workspace."""
        # What is looked at must not depend on what was found, since the hook is asked for it all at once.
        places = [self.facts.look(Lookup.PATH, ".", folder).real for folder in self.folders]
        if any(_SECRET_VARIABLE.search(word.source) for word in command.words if not word.literal):
            return False
        plain = all(map(_is_plain_setting, command.assignments))
        return plain and self._covers(command) and all(map(self._is_inside, places))

    def _covers(self, command: Command) -> bool:
        if code := _fed_code(command):
            return self._is_ours(command.words[0].text) and not _TELLING_CODE.search(code)
        if command.opaque or not command.words:
            return not command.opaque
        name, words = command.program, command.words[1:]
        if not self._is_ours(command.words[0].text):
            return False
        if name == "git":
            return local_git.is_safe(command, self._exists)
        if ports := loopback.ports(command):
            return not any(port.startswith("$") or int(port or 80) in self.own_ports for port in ports)
        if name in ("export", "kill", "rm", "set"):
            return self._is_own_affair(name, words)
        if name in readonly.PATHLESS or _HARMLESS.fullmatch(name):
            return True
        if name in readonly.PROGRAMS or _FILE_TOOLS.fullmatch(name):
            return self._is_plain_file_work(name, words)
        return self._runs_project_code(command.words)

    def _is_own_affair(self, name: str, words: Sequence[Word]) -> bool:
        """Setting a variable or option, stopping a job of the same shell, or removing a file that this run created."""
        if name == "export":
            return bool(words) and all("=" in word.text and _is_plain_setting(word) for word in words)
        if name == "set":
            return bool(words)
        if name == "kill":
            return all(re.fullmatch(r"%\d*|\$!", word.text) for word in words)
        named = [word for word in words if word.text not in ("-f", "--")]
        paths = [self.facts.look(Lookup.PATH, word.text, folder) for word in named for folder in self.folders]
        created = (self.facts.relative(seen.real) in self.facts.created for seen in paths if seen.kind)
        return all(word.literal and not word.text.startswith("-") for word in named) and all(created)

    def _is_plain_file_work(self, name: str, words: Sequence[Word]) -> bool:
        texts = [word.text for word in words]
        # Only on its own disk can the console tell whether a search would show a credential.
        if (name in ("grep", "rg") and not self.facts.local) or not all(map(readonly.is_plain, words)):
            return False
        if name == "find":
            return not any(text.startswith(("-delete", "-fprint", "-fls")) for text in texts)
        if name == "diff" and any(re.fullmatch(r"-\w*r\w*|--rec.*", text) for text in texts):
            return False
        return not any(re.search(r"(^|/)\.git(/|$)|\bsystem *\(|^-\w+[/~]", text) for text in texts)

    def _runs_project_code(self, words: Sequence[Word], module: bool = False) -> bool:
        if not words or not words[0].literal or not (module or self._is_ours(words[0].text)):
            return False
        name, rest = posixpath.basename(words[0].text), words[1:]
        verb, *after = _after_options(rest) or [Word("")]
        if _CLIENTS.fullmatch(name) or any(_is_outside_url(word.text) or _VERSIONED.search(word.text) for word in rest):
            return False
        if _BEFORE_PROGRAM.fullmatch(f"{name} {verb.text}"):
            return self._runs_project_code(_after_options(after))
        # These download a program that the project does not have.
        if name in ("bunx", "npx") or (name in ("pnpm", "yarn") and not re.fullmatch(_SCRIPTS, verb.text)):
            return self._runs_project_code([verb, *after], module=True) and self._is_installed(verb.text)
        if name == "uv" and verb.text == "pip":
            return self._runs_project_code([verb, *after])
        if name in _SUBCOMMANDS:
            return bool(re.fullmatch(_SUBCOMMANDS[name], verb.text)) and not _is_telling(after)
        if name in (".", "source"):
            # A sourced file changes the host's shell, and so what every later command means.
            return readonly.is_plain(verb) and verb.text.endswith("/bin/activate")
        if prefixes.is_interpreter(name):
            return self._interprets_project_code(name, rest)
        if prefixes.TOOLS.fullmatch(name):
            return True
        own = module or posixpath.dirname(words[0].text) not in _SYSTEM_FOLDERS
        known = own or bool(_TASK_RUNNERS.fullmatch(name)) or self._is_installed(name)
        return known and not _is_telling([Word(name), *rest])

    def _interprets_project_code(self, name: str, words: Sequence[Word]) -> bool:
        for at, word in enumerate(words):
            if word.text == "-m":
                return self._runs_project_code(words[at + 1 :], module=True)
            if name not in SHELLS and re.fullmatch(r"-[a-z]*[ce]|-p|--eval|--print", word.text):
                code = words[at + 1 : at + 2]
                return all(each.literal and not _TELLING_CODE.search(each.text) for each in code)
            if word.text in ("-", "-i", "--interactive"):
                return False
            if word.text == "--test" or not word.text.startswith("-"):
                return readonly.is_plain(word) and not _is_telling(words)
        return False

    def _is_ours(self, program: str) -> bool:
        """Found on the PATH, or else in the workspace. A virtual environment's Python is a link that leads out."""
        if posixpath.dirname(program) in _SYSTEM_FOLDERS:
            return True
        places = [self.facts.absolute(program, folder) for folder in self.folders]
        outside = [place for place in places if not self._is_inside(posixpath.normpath(place))]
        # After `cd web`, ../check may be meant from either folder. It cannot be a file that is not there.
        return len(outside) < len(places) and not any(self.facts.look(Lookup.PATH, place).kind for place in outside)

    def _is_installed(self, name: str) -> bool:
        """Whether the project has a program of this name among its dependencies."""
        places = [(f"{each}/{name}", start) for each in _PROGRAM_FOLDERS for start in (self.facts.root, *self.folders)]
        plain = re.fullmatch(r"\w[\w.-]{0,100}", name)
        return bool(plain) and any(self.facts.look(Lookup.PATH, *place).kind == "file" for place in places)

    def _exists(self, path: str) -> bool:
        return any(self.facts.look(Lookup.PATH, path, folder).kind for folder in self.folders)

    def _is_inside(self, path: str) -> bool:
        return not self.facts.relative(path).startswith(("/", "~"))


def _fed_code(command: Command) -> str:
    """The program that an interpreter, other than a shell, reads from a here-document."""
    if command.program in SHELLS or not prefixes.is_interpreter(command.program):
        return ""
    fed = [redirect.target for redirect in command.redirects if redirect.operator.startswith("<")]
    here = any(redirect.operator.startswith("<<") for redirect in command.redirects)
    from_input = [word.text for word in command.words[1:]] in ([], ["-"]) and command.words[0].literal
    return fed[0].text if from_input and here and len(fed) == 1 else ""


def _after_options(words: Sequence[Word]) -> Sequence[Word]:
    """From the subcommand on. An option that is not known stays, and is then taken for an unknown subcommand."""
    at = 0
    while at < len(words):
        option, equals, _ = words[at].text.partition("=")
        if not (_VALUED_OPTION.fullmatch(option) or _FLAG.fullmatch(option)):
            break
        at += 2 if _VALUED_OPTION.fullmatch(option) and not equals else 1
    return words[at:]


def _is_telling(words: Sequence[Word]) -> bool:
    """A computed word could be any task. Of a path only the last part counts, and a test may have any name."""
    names = (word.text.rpartition("/")[2] for word in words if not _BUILD_SETTING.fullmatch(word.text))
    telling = (_TELLING_NAME.search(name) and not _TEST_FILE.search(name) for name in names)
    return any(telling) or not all(
        word.literal or ("$" not in word.source and "`" not in word.source) for word in words
    )


def _is_outside_url(text: str) -> bool:
    return any(not loopback.is_url(re.sub(r"^\w+://([^/@]*@)?", "", url)) for url in _URL.findall(text))


def _is_plain_setting(assignment: Word) -> bool:
    text = assignment.text
    telling = _TELLING_NAME.search(text) and not _BUILD_SETTING.fullmatch(text)
    return not (telling or _GIT_VARIABLE.match(text) or (_is_outside_url(text) and "sqlite:" not in text))
