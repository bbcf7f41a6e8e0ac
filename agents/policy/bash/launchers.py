"""Finds the commands that other commands launch, as in `sudo`, `env`, `xargs` or `bash -c`.

A launcher whose arguments are not fully understood is marked opaque, and the command it launches is still judged.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agents.policy.bash import wrappers
from agents.policy.bash.command import SHELLS, Command, Word
from agents.policy.bash.syntax import MAX_DEPTH, Parser, TooComplex

INTERPRETER = re.compile(r"python[\d.]*|node|perl|php|ruby")

_SCRIPT_OPTION = re.compile(r"-(?=.*c)[a-zA-Z]+|--command")
_ATTACHING_OPTION = re.compile(r"^--[\w-]+=")
_FINDERS = {"fd": {"-X", "-x", "--exec", "--exec-batch"}, "find": {"-exec", "-execdir", "-ok", "-okdir"}}
# These reach here as programs only where the grammar has missed a compound command, as after `time`.
_KEYWORDS = {"!", "{", "coproc", "do", "elif", "else", "if", "then", "until", "while"}
_EVALUATORS = {"alias", "eval", "trap"}


@dataclass(frozen=True)
class Launcher:
    flags: str = ""  # its options that take no value
    valued: str = ""  # those that take one
    operands: int = 0  # words between its options and the command
    # It gives the command no new powers or arguments, so a rule that allows the command is enough.
    transparent: bool = False


LAUNCHERS = {
    "builtin": Launcher(transparent=True),
    "busybox": Launcher(),
    "chroot": Launcher(operands=1),
    "command": Launcher("-p", transparent=True),
    "doas": Launcher("-n", "-u"),
    "env": Launcher("- -i --ignore-environment", "-u -C --unset --chdir", transparent=True),
    "exec": Launcher("-c -l", "-a", transparent=True),
    "flock": Launcher("-n -o -s -x --nonblock", "-E -w --timeout", operands=1),
    "ionice": Launcher("-t", "-c -n --class --classdata", transparent=True),
    "nice": Launcher("", "-n --adjustment", transparent=True),
    "nohup": Launcher(transparent=True),
    "setsid": Launcher("-f -w --fork --wait", transparent=True),
    "stdbuf": Launcher("", "-e -i -o --error --input --output", transparent=True),
    "sudo": Launcher("-A -b -E -H -k -n -S --preserve-env", "-C -D -g -h -p -R -T -U -u --chdir --group --user"),
    "taskset": Launcher("-a -c", operands=1, transparent=True),
    "time": Launcher("-p -v", "-f --format", transparent=True),
    "timeout": Launcher(
        "-v --foreground --preserve-status --verbose", "-k -s --kill-after --signal", operands=1, transparent=True
    ),
    "xargs": Launcher(
        "-0 -i -r -t -x --no-run-if-empty --null --verbose",
        "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
    ),
}


def unfold(command: Command, parser: Parser, depth: int) -> Iterator[Command]:
    """The commands to judge for this one: itself, unless it only passes another on, and all that it launches."""
    if depth > MAX_DEPTH:
        raise TooComplex
    written = (redirect.target for redirect in command.redirects if redirect.writes)
    parser.spend(
        len(command.redirects) + sum(len(w.text) + 1 for w in (*command.assignments, *command.words, *written))
    )
    command = _with_assignments_apart(command) if command.opaque else command
    if _is_computed(command):
        command = replace(command, opaque=True)
    launch = _launch(command, parser, depth + 1)
    # A launcher named by its path could be any program.
    passed_on = launch.transparent and launch.commands and command.words[0].text == command.program
    if launch.opaque or command.opaque or not passed_on:
        also_known_as = command.also_known_as + launch.spellings
        yield replace(command, opaque=command.opaque or launch.opaque, also_known_as=also_known_as)
    for place, inner in enumerate(launch.commands):
        inherited = replace(
            inner,
            assignments=command.assignments + inner.assignments,
            redirects=command.redirects + inner.redirects,
            # One is enough for a rule against the launcher to stop the line.
            also_known_as=command.spellings if place == 0 else (),
        )
        yield from unfold(inherited, parser, depth + 1)


@dataclass(frozen=True)
class _Launch:
    commands: tuple[Command, ...] = ()
    transparent: bool = False
    opaque: bool = False
    spellings: tuple[str, ...] = ()


def _is_computed(command: Command) -> bool:
    naming = command.words[:1] + (command.arguments[:1] if command.program == "git" else ())
    return not all(word.literal for word in naming)


def _launch(command: Command, parser: Parser, depth: int) -> _Launch:
    program, arguments = command.program, command.words[1:]
    texts = [word.text for word in arguments]
    if program in SHELLS or (program in {"flock", "script", "su"} and any(map(_SCRIPT_OPTION.fullmatch, texts))):
        return _by_shell(command, parser, depth)
    if program in _EVALUATORS or program == "watch":
        script = " ".join(text.partition("=")[2] if program == "alias" else text for text in _after_options(texts))
        return _Launch(tuple(parser.commands(script, depth)), opaque=True)
    if program == "env" and (at := next((at for at, text in enumerate(texts) if text.startswith("-S")), -1)) >= 0:
        return _Launch(tuple(parser.commands(" ".join(texts[at:]).removeprefix("-S"), depth)), opaque=True)
    if program == "command" and texts[:1] in (["-v"], ["-V"]):
        return _Launch()
    if program in LAUNCHERS:
        launch = _by_launcher(program, arguments)
        form = ["_"] * LAUNCHERS[program].operands
        return replace(launch, spellings=_possibly_run([form], arguments, parser, depth)) if launch.opaque else launch
    if program in _KEYWORDS:
        return _Launch((_with_assignments_apart(Command(arguments)),) if arguments else (), opaque=True)
    if program in wrappers.PROGRAMS:
        forms = [form[1:] for form in wrappers.FORMS if form[0] == program]
        return _Launch(spellings=_possibly_run(forms, arguments, parser, depth))
    if program in _FINDERS:
        return _Launch(tuple(_by_finder(_FINDERS[program], arguments)))
    if program in {".", "source"} or INTERPRETER.fullmatch(program):
        return _Launch(opaque=not arguments or texts[0] in {"-", "/dev/stdin"} or not arguments[0].literal)
    return _Launch()


def _possibly_run(forms: list[list[str]], arguments: tuple[Word, ...], parser: Parser, depth: int) -> tuple[str, ...]:
    """The spellings of each command that the arguments may stand for."""
    texts = [word.text for word in arguments]
    spellings: dict[str, None] = {}
    for at in {at: None for form in forms for at in wrappers.starts(form, texts)}:
        if " " in texts[at]:
            commands = parser.commands(_ATTACHING_OPTION.sub("", texts[at]), depth)
        else:
            commands = [_with_assignments_apart(Command(arguments[at:]))]
        for inner in (inner for command in commands for inner in unfold(command, parser, depth)):
            spellings |= dict.fromkeys(inner.spellings)
    return tuple(spellings)


def _after_options(texts: list[str]) -> list[str]:
    return texts[next((at for at, text in enumerate(texts) if not re.match(r"-|[\d.]+$", text)), len(texts)) :]


def _by_shell(command: Command, parser: Parser, depth: int) -> _Launch:
    arguments = command.words[1:]
    at = next((at for at, word in enumerate(arguments) if _SCRIPT_OPTION.fullmatch(word.text)), None)
    if at is None:
        if arguments and arguments[0].literal and not arguments[0].text.startswith(("-", "+", "/dev/", "/proc/")):
            return _Launch()
        scripts = [redirect.target.text for redirect in command.redirects if redirect.operator.startswith("<<")]
        return _Launch(tuple(inner for script in scripts for inner in parser.commands(script, depth)), opaque=True)
    script = next((word for word in arguments[at + 1 :] if not word.text.startswith("-")), Word(""))
    options = " ".join(word.text for word in arguments[: at + 1])
    plain = (
        re.fullmatch(r"(?:-[elux]*o pipefail |-[elux]+ )*-[celux]+", options) and script in arguments[at + 1 : at + 2]
    )
    known = plain and script.literal and command.program != "fish"
    return _Launch(tuple(parser.commands(script.text, depth)), command.program in SHELLS, opaque=not known)


def _by_launcher(program: str, arguments: tuple[Word, ...]) -> _Launch:
    launcher = LAUNCHERS[program]
    flags, valued = launcher.flags.split(), launcher.valued.split()
    at, understood = 0, True
    while at < len(arguments) and (option := arguments[at].text).startswith("-"):
        at += 1
        if option == "--":
            break
        # In a cluster such as -Eu, the first letter that is no flag says whether a value follows.
        names = [option.partition("=")[0]] if option.startswith("--") else [f"-{letter}" for letter in option[1:]]
        rest = names[next((place for place, name in enumerate(names) if name not in flags), len(names)) :]
        understood &= not rest or rest[0] in valued or (program == "nice" and option[1:].isdigit())
        at += len(rest) == 1 and rest[0] in valued and "=" not in option
    # Another folder, or a variable taken away, can change what the command does.
    transparent = launcher.transparent and not (program == "env" and at)
    at += launcher.operands
    words = _filled_in(arguments[at:]) if program == "xargs" else arguments[at:]
    understood &= all(word.literal for word in arguments[:at])
    return _Launch((_with_assignments_apart(Command(words)),) if words else (), transparent, not understood)


def _by_finder(actions: set[str], arguments: tuple[Word, ...]) -> Iterator[Command]:
    start = None
    for at, word in enumerate((*arguments, Word(";"))):
        if start is None and word.text in actions:
            start = at + 1
        elif start is not None and (word.text == ";" or (word.text == "+" and arguments[at - 1].text == "{}")):
            yield Command(_filled_in(arguments[start:at]))
            start = None


def _filled_in(words: tuple[Word, ...]) -> tuple[Word, ...]:
    return tuple(replace(word, literal=False) if "{}" in word.text else word for word in words)


def _with_assignments_apart(command: Command) -> Command:
    words = command.words
    count = next((at for at, word in enumerate(words) if "=" not in word.text), 0)
    return replace(command, words=words[count:], assignments=command.assignments + words[:count])
