"""Makes a host's read ask if it would show a secret value. A hook cannot redact what the host then gives its model.

Where the console has the files on its own disk, their contents decide. On another machine only their names can.
"""

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agents.advice import readonly
from agents.advice.contents import Contents, Search
from agents.advice.file_facts import FileFacts, Lookup
from agents.advice.readonly import Reading
from agents.confine.credentials.history import may_print_history
from agents.confine.credentials.names import may_hold_credentials
from agents.confine.credentials.values import last_seen
from agents.policy.bash.command import Command, Word
from agents.policy.commands import split
from agents.policy.touches import Effect, Kind
from agents.tools.base import Context, Json, Resolution

MAX_FOLDERS = 8
SHOWS = "This could show the agent {}, and a hook cannot mask it."

_PRINTERS = frozenset(
    {"awk", "base64", "bat", "cat", "column", "comm", "cut", "diff", "fold", "head", "hexdump", "jq", "less", "more"}
    | {"nl", "od", "paste", "rev", "sed", "sort", "strings", "tac", "tail", "tr", "uniq", "xxd", "yq"}
)
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
# Git's subcommands that print what files hold, with and without being told to.
_GIT_PRINTS = re.compile(
    r"(annotate|blame|cat-file|diff|format-patch|grep|range-diff|show)( .*)?"
    r"|(diff-\w+|log|reflog|stash (show|list)|whatchanged)( .*)? (-[a-zA-Z]*[puUL]\S*|--(patch|unified|word-diff|cc).*)"
    r"( .*)?"
    r"|(status|commit(?=.* --dry-run))( .*)? (-[a-z]*v[a-z]*|--verbose)( .*)?"
    r"|(add|checkout|reset|restore|stash)( .*)? (-p|--patch)( .*)?",
    re.DOTALL,
)
_NAMES_ONLY = {"-c", "-l", "-L", "-q", "--count", "--files"}


def marked(resolution: Resolution, tool: str, args: Json, sight: FileFacts, context: Context) -> Resolution:
    if tool not in ("files.read", "files.search", "shell.run") or any(touch.never for touch in resolution.touches):
        return resolution
    if not sight.local:
        found = _by_name(resolution, tool, args, sight)
    elif tool == "shell.run" and _prints_unsearched_history(args["command"], sight):
        found = "credentials in git's history, which could not be searched in full"
    elif sight.seen is not None and (context.redactor.knows_values or last_seen(Path(sight.root)).unfetched):
        found = next(filter(None, _by_content(tool, args, sight, Contents(Path(sight.root), context.redactor))), "")
    else:
        return resolution
    if not found:
        return resolution
    first, *rest = resolution.touches
    return replace(resolution, touches=(replace(first, scope="", always_ask=SHOWS.format(found)), *rest))


def _prints_unsearched_history(line: str, sight: FileFacts) -> bool:
    return not last_seen(Path(sight.root)).searched and any(map(may_print_history, split(line).commands))


def _by_content(tool: str, args: Json, sight: FileFacts, contents: Contents) -> Iterator[str]:
    if tool == "shell.run":
        folders = [sight.cwd]
        for command in split(args["command"]).commands:
            if command.program in ("cd", "pushd") and command.arguments:
                moved = (posixpath.join(folder, command.arguments[-1].text) for folder in folders)
                folders = [*filter(os.path.isdir, moved), *folders][:MAX_FOLDERS]
            for folder in folders:
                yield from _by_command(command, folder, contents)
        return
    path = sight.look(Lookup.PATH, args.get("path") or ".").real
    if tool == "files.read":
        yield contents.of_file(path)
    elif args.get("shows") != "names":
        globs = tuple(re.findall(r"(?:\{[^}]*\}|[^\s,])+", args.get("glob", "*" if "ignored" in args else "")))
        yield contents.of_search(path, Search((args["pattern"],), globs, context=args.get("shows") == "context"))


def _by_command(command: Command, folder: str, contents: Contents) -> Iterator[str]:
    reading = readonly.reading(command)
    fed = [redirect.target for redirect in command.redirects if redirect.operator == "<"]
    named = [*(reading.paths if reading else command.arguments), *fed]
    if _is_git_printing(command):
        arguments = [word.text for word in readonly.from_git_verb(command.arguments)]
        folder = posixpath.join(folder, *(os.path.expanduser(word.text) for word in readonly.git_folders(command)))
        yield contents.of_git(arguments if reading and arguments[0] != "grep" else None, folder)
    elif command.program in _PRINTERS and not _edits_in_place(command):
        yield from map(contents.of_file, _paths(named, folder))
    elif command.program in _SEARCHERS and (search := _search(command, reading)):
        paths = list(_paths(named, folder))
        if search.recursive and not any(map(os.path.exists, paths)):
            paths = [folder]
        yield from (contents.of_search(path, search) for path in paths)


def _is_git_printing(command: Command) -> bool:
    return command.program == "git" and bool(_GIT_PRINTS.fullmatch(" ".join(word.text for word in command.arguments)))


def _edits_in_place(command: Command) -> bool:
    return command.program == "sed" and any(word.text.startswith(("-i", "--in-place")) for word in command.arguments)


def _search(command: Command, reading: Reading | None) -> Search | None:
    """None if it prints no lines. With an option that is not known, any of its words may be the pattern."""
    words, is_grep = [word.text for word in command.arguments], command.program.endswith("grep")
    letters = "".join(word for word in words if re.fullmatch(r"-[a-zA-Z]+\d*", word))
    recursive = not is_grep or "r" in letters.lower() or "--recursive" in words
    if reading is None:
        every_line = "v" in letters or "f" in letters or not all(word.literal for word in command.arguments)
        patterns = ("",) if every_line else tuple(word for word in words if not word.startswith("-"))
        return Search(patterns, ("*",), context=True, recursive=recursive)
    options = reading.options
    if options.keys() & _NAMES_ONLY:
        return None
    globs = (reading.only or ("*",)) if is_grep else (*options.get("-g", ()), *options.get("--glob", ()))
    context = bool(options.keys() & {"-A", "-B", "-C", "-U"})
    return Search(("",) if "-v" in options else reading.patterns, globs, context, recursive, hidden=is_grep)


def _paths(words: list[Word], folder: str) -> Iterator[str]:
    for word in words:
        text = word.text if word.literal else os.path.expanduser(word.text)
        if "\0" not in text:
            yield posixpath.join(folder, text)
            yield from () if word.literal else glob.iglob(posixpath.join(glob.escape(folder), text))


def _by_name(resolution: Resolution, tool: str, args: Json, sight: FileFacts) -> str:
    names = [touch.target for touch in resolution.touches if touch.kind is Kind.PATH and touch.effect is Effect.READ]
    if tool == "shell.run":
        commands = split(args["command"]).commands
        if any(map(_is_git_printing, commands)):
            names += sight.look(Lookup.MATCHES, ".env*", sight.root).names or ()
        elif not any(command.program in _PRINTERS | _SEARCHERS for command in commands):
            return ""
        trees = (seen for key, seen in (sight.seen or {}).items() if key.startswith(f"{Lookup.TREE}:"))
        names += (name for tree in trees for name in tree.names or ())
    suspect = next(filter(may_hold_credentials, map(sight.relative, names)), "")
    return suspect and f"the credentials in {suspect}"
