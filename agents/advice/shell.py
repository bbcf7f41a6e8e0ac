"""Resolves a shell line that a host will run with no sandbox into touches and a card.

A command counts as a read, which needs no approval, only if it is certain to do nothing but read the workspace.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from agents.advice import mentions, paths, prefixes, readonly
from agents.advice.contents import Contents
from agents.advice.file_facts import FileFacts, Lookup
from agents.advice.project_tools import Project
from agents.advice.readonly import Reading
from agents.confine import floor
from agents.confine.paths import MAX_PATH_LENGTH
from agents.confine.suspects import UNSEEN
from agents.policy.bash.command import Command, Word
from agents.policy.commands import ShellLine, split
from agents.policy.touches import PROJECT, Effect, Touch
from agents.tools.base import Context, Json, Resolution
from agents.tools.files import targets
from agents.tools.preview import Passage
from agents.tools.shell.card import command_card

MAX_FOLDERS = 8
UNKNOWABLE = "What it runs cannot be known from its text, so approving it allows anything."

_OPERATOR_COMMAND = re.compile(
    r"(uvx |pipx run )?(seatwarden|secret-tool|keyring|kwallet-query|security (find|dump|export)\S*"
    r"|python[\d.]* (-\w )*-m ?(console|keyring))( |$)"
)
_OUR_VARIABLES = re.compile(r"\$\{?SEATWARDEN_(HOME|KEY_FILE|TOKEN)")
_GIT_SETTING = re.compile(r"git config (?!--get|--list|-l\b)")
_HOME = re.compile(r'^"?\$(HOME\b|\{HOME\})"?')
_DEVICES = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")


def resolve(args: Json, sight: FileFacts, context: Context) -> Resolution:
    text = args["command"]
    line = split(text)
    touches = list(_touches(line, sight, context))
    if _OUR_VARIABLES.search(text) or sight.names_private(text):
        touches[0] = replace(touches[0], never=paths.PRIVATE)
    # A grant's scope is stored and shown as it is.
    touches = [replace(t, scope="") if line.risks or context.redactor.spans(t.scope) else t for t in touches]
    facts = [Passage("Folder", sight.cwd)]
    if any(touch.effect is Effect.COMMAND for touch in touches):
        facts.append(Passage("Undo", "Not possible: the agent runs this itself, with no sandbox."))
    warnings = (*line.risks, UNKNOWABLE) if any(command.opaque for command in line.commands) else line.risks
    card = replace(command_card(text, (), warnings, context), facts=tuple(facts))
    return Resolution(tuple(dict.fromkeys(touches)), card, sight.cwd, {"command": text, "folder": sight.cwd})


def _touches(line: ShellLine, sight: FileFacts, context: Context) -> Iterator[Touch]:
    if not line.commands:
        yield from line.touches(scope="")
    folders, followed = _folders(line, sight)
    for command in line.commands:
        yield from _touches_of(command, line, _Paths(sight, context, folders, certain=followed))
    here = paths.touch("files.read", ".", sight.look(Lookup.PATH, "."), Effect.READ, sight)
    if here.never or here.effect is not Effect.READ:
        yield here


def _touches_of(command: Command, line: ShellLine, used: "_Paths") -> list[Touch]:
    sight, reading = used.sight, readonly.reading(command)
    redirected = list(used.redirected(command))
    named = [touch for folder in readonly.git_folders(command) for touch in used.enter(folder)]
    is_placed = used.certain
    named += used.read(command, reading) if reading else used.named(command)
    only_reads = reading is not None and used.certain
    if reading and command.program == "git":
        only_reads &= all(_is_own_repository(folder, sight) for folder in used.folders)
        only_reads &= _shows_no_token(command, used)
    touch = _command_touch(command, line, only_reads)
    # Asked even of a command that seems to only read, because the hook is told just once what to look at.
    covered = Project(sight, used.folders, used.context.reach.own_ports).covers(command)
    stays = is_placed and not any(each.target.startswith("/") for each in named)
    if covered and stays and not (only_reads or touch.always_ask):
        touch = replace(touch, scope=touch.scope or PROJECT, shared_scope=PROJECT)
    return [touch, *redirected, *named]


def _shows_no_token(command: Command, used: "_Paths") -> bool:
    """`git remote` prints URLs, and only on its own disk can the console see that they hold no token."""
    if command.arguments[0].text != "remote" or len(command.arguments) == 1:
        return True
    contents = Contents(Path(used.sight.root), used.context.redactor)
    return used.sight.local and all(map(contents.has_plain_remotes, used.folders))


def _folders(line: ShellLine, sight: FileFacts) -> tuple[list[str], bool]:
    """The folders that the line's commands may run in, and whether those are all.

    Whether a `cd` took effect, or comes round again in a loop, cannot be told, so it counts for every command.
    """
    folders = [sight.cwd]
    for command in line.commands:
        if command.program in ("cd", "pushd"):
            if len(command.words) != 2 or len(folders) >= MAX_FOLDERS:
                return folders, False
            folders = list(dict.fromkeys([*folders, *(sight.absolute(command.words[1].text, at) for at in folders)]))
    return folders, True


def _is_own_repository(folder: str, sight: FileFacts) -> bool:
    """Git takes any folder with a HEAD for a repository, and runs what its settings name. A clone can bring one."""
    spelled = posixpath.normpath(folder)
    inside = PurePosixPath(sight.relative(spelled))
    heads = [
        sight.look(Lookup.PATH, f"{each}/HEAD", sight.root).kind for each in (inside, *inside.parents) if each.name
    ]
    return sight.look(Lookup.PATH, folder).real in (sight.root, spelled) and not any(heads)


def _command_touch(command: Command, line: ShellLine, only_reads: bool) -> Touch:
    effect = Effect.READ if only_reads else Effect.COMMAND
    scope = prefixes.whole(command) if only_reads else prefixes.scope(command)
    (touch,) = replace(line, commands=(command,)).touches(effect=effect, scope=scope, outward=not only_reads)
    if any(map(_OPERATOR_COMMAND.match, (touch.target, *touch.aliases))):
        return replace(touch, never=paths.PRIVATE)
    if not only_reads and any(map(_GIT_SETTING.match, command.spellings)):
        return replace(touch, scope="", always_ask="Git's settings are later obeyed by every git command.")
    return touch


def _operands(command: Command) -> list[Word]:
    """Its words after the program, less the folders that git changes to."""
    entered = readonly.git_folders(command)
    return [word for word in command.words[1:] if not any(word is folder for folder in entered)]


class _Paths:
    """The touches of the paths in one command."""

    def __init__(self, sight: FileFacts, context: Context, folders: list[str], certain: bool) -> None:
        self.sight, self.context, self.folders = sight, context, folders
        # False once it is seen that the command may read more than those touches say.
        self.certain = certain

    def enter(self, folder: Word) -> list[Touch]:
        """Go on from this folder, as git does after -C."""
        self.certain &= folder.literal
        self.folders = [self.sight.absolute(folder.text, at) for at in self.folders]
        return [self._touch(each, Effect.READ) for each in self.folders]

    def redirected(self, command: Command) -> Iterator[Touch]:
        for redirect in command.redirects:
            if redirect.writes or redirect.operator == "<":
                self.certain &= readonly.is_plain(redirect.target)
                for path in self._expanded(redirect.target):
                    yield self._touch(path, Effect.CHANGE if redirect.writes else Effect.READ)

    def read(self, command: Command, reading: Reading) -> Iterator[Touch]:
        for word in reading.paths:
            # Git names a file in a commit as COMMIT:PATH, and one in the index as :STAGE:PATH.
            in_commit = [Word(word.text.rpartition(":")[2])] if ":" in word.text else []
            for path in (path for spelling in (word, *in_commit) for path in self._expanded(spelling)):
                only_named = mentions.only_names(command, word)
                touch = self._touch(path, Effect.READ, unshown=only_named)
                # A rule against reading a credential file has no say where nothing of it is read.
                if touch.never or not (only_named and floor.is_credential(touch.target)):
                    yield touch
                if reading.recursive:
                    self.certain &= self._holds_nothing_hidden(path, reading.only)

    def named(self, command: Command) -> Iterator[Touch]:
        """Any word of another command may be a path, so those count that the floor or a rule has a say in."""
        # In `sed /old/d`, the slashes are not a path's.
        takes_script = command.program in ("awk", "sed")
        for word in () if command.program in readonly.PATHLESS else _operands(command):
            text = word.text.rpartition("=")[2].removeprefix("@")
            if not text or text.startswith("-") or "://" in text or "\n" in text or len(text) > MAX_PATH_LENGTH:
                continue
            for path in self._expanded(replace(word, text=text)):
                if self.sight.look(Lookup.PATH, path).kind or ("/" in text and " " not in text and not takes_script):
                    unshown = mentions.only_names(command, word) or mentions.loads(command, word)
                    touch = self._touch(path, Effect.READ, unshown=unshown, new=mentions.is_copy_target(command, word))
                    if floor.is_autorun(touch.target):
                        yield replace(touch, scope="", always_ask=f"{touch.target} is later run or obeyed by itself.")
                    elif touch.never or touch.effect is not Effect.READ:
                        yield touch
                elif mentions.is_copy_target(command, word):
                    self._makes_suspect(self.sight.look(Lookup.PATH, path).real)

    def _expanded(self, word: Word) -> Iterator[str]:
        text = word.text if word.literal else _HOME.sub("~", word.text)
        for folder in () if text in _DEVICES else self.folders:
            path = self.sight.absolute(text, folder)
            # Bash hands on a glob that matches nothing as it is written.
            yield path
            if not word.literal and ("*" in text or "?" in text):
                names = self.sight.look(Lookup.MATCHES, path).names
                self.certain &= names is not None and not any("/-" in name for name in names)
                yield from names or ()

    def _touch(self, path: str, effect: Effect, *, unshown: bool = False, new: bool = False) -> Touch:
        """`unshown` says that the command prints nothing of the file, and `new` that it would create a missing one."""
        seen, writes = self.sight.look(Lookup.PATH, path), effect is Effect.CHANGE
        cleared = unshown or paths.is_ordinary(seen.real, self.sight, self.context)
        cleared = cleared or ((new or writes) and self._makes_suspect(seen.real))
        tool = "files.read" if effect is Effect.READ else "files.edit" if seen.kind else "files.create"
        touch = paths.touch(tool, path, seen, effect, self.sight, by_command=writes, cleared=cleared)
        return touch if effect is Effect.READ else targets.unless_hidden(touch, self.context)

    def _makes_suspect(self, real: str) -> bool:
        """Whether a new file with a credential file's name may be made there. If so it is noted as the seat's own."""
        if allowed := paths.may_create(real, self.sight, self.context):
            paths.suspects(self.sight, self.context).note_written(self.sight.relative(real), UNSEEN)
        return allowed

    def _is_credential(self, name: str) -> bool:
        return floor.is_credential(name) and not paths.is_ordinary(name, self.sight, self.context)

    def _holds_nothing_hidden(self, path: str, only: tuple[str, ...]) -> bool:
        names = self.sight.look(Lookup.TREE, path).names
        tests = [self._is_credential, *filter(None, (self.context.hidden, self.context.guarded))]
        read = (
            self.sight.relative(name)
            for name in names or ()
            if not only or any(fnmatchcase(posixpath.basename(name), glob) for glob in only)
        )
        return names is not None and not any(test(name) for name in read for test in tests)
