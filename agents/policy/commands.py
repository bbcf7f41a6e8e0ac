"""Splits a shell line into the commands that it would run, for policy to judge.

A command that cannot be determined from the text is marked opaque, and no allow rule matches it.
"""

from dataclasses import dataclass
from itertools import islice

from agents.policy.bash.command import Command
from agents.policy.bash.launchers import unfold
from agents.policy.bash.risks import risks_of
from agents.policy.bash.syntax import MAX_DEPTH, Parser, TooComplex
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch

MAX_LENGTH = 128 * 1024
MAX_COMMANDS = 5000

_TOO_COMPLEX = (
    f"The line is too large to judge: the limits are {MAX_LENGTH:,} characters, {MAX_COMMANDS:,} commands or "
    f"pipes, and {MAX_DEPTH} levels of nesting. Split it into several calls."
)


@dataclass(frozen=True)
class ShellLine:
    commands: tuple[Command, ...] = ()
    risks: tuple[str, ...] = ()
    # Why it cannot be judged at all. Letting it through as opaque would let padding defeat a deny rule.
    refusal: str = ""

    def touches(
        self, *, tool: str = "shell.run", effect: Effect = Effect.COMMAND, scope: str = WORKSPACE, outward: bool = False
    ) -> tuple[Touch, ...]:
        """One touch for each distinct command, and at least one. Nothing standing covers those of a risky line."""
        touches = (
            Touch(
                tool,
                Kind.COMMAND,
                command.target,
                effect,
                scope="" if self.risks else scope,
                aliases=tuple(spelling for spelling in command.spellings if spelling != command.target),
                opaque=command.opaque or bool(self.risks),
                outward=outward,
                never=self.refusal,
            )
            for command in self.commands or [Command((), opaque=True)]
        )
        return tuple(dict.fromkeys(touches))


def split(line: str) -> ShellLine:
    if len(line) > MAX_LENGTH:
        return ShellLine(refusal=_TOO_COMPLEX)
    parser = Parser()
    try:
        unfolded = (inner for outer in parser.commands(line, 0) for inner in unfold(outer, parser, 0))
        commands = tuple(islice(unfolded, MAX_COMMANDS + 1))
    except TooComplex:
        return ShellLine(refusal=_TOO_COMPLEX)
    return ShellLine(refusal=_TOO_COMPLEX) if len(commands) > MAX_COMMANDS else ShellLine(commands, risks_of(commands))
