"""The types for one parsed simple command, and the spellings of it that rules are matched against."""

import re
import shlex
from dataclasses import dataclass

from agents.policy.bash.equivalents import equivalents

SHELLS = {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"}

# Variables that change how a program talks, never which code it loads. Any other is part of the target.
_HARMLESS_ASSIGNMENT = re.compile(
    r"(CI|COLUMNS|DEBUG|FORCE_COLOR|LANG|LC_[A-Z]+|NO_COLOR|NODE_ENV|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED"
    r"|PYTHONUNBUFFERED|RUST_BACKTRACE|RUST_LOG|TERM|TZ)=[\w.,:-]*"
)
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./^-]+")
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--attr-source", "--config-env", "--git-dir", "--namespace", "--work-tree"}
_NOT_A_FILE = {"/dev/null", "/dev/stdout", "/dev/stderr"}


@dataclass(frozen=True)
class Word:
    text: str  # without its quotes; expansions stay as written
    literal: bool = True  # false where bash would expand a variable, a substitution, a glob, braces or a tilde
    source: str = ""  # as written

    def __str__(self) -> str:
        """One spelling for all ways of quoting a literal word, and no other word has it."""
        if not self.literal:
            return self.source or self.text
        return self.text if _NEEDS_NO_QUOTES.fullmatch(self.text) else shlex.quote(self.text)


@dataclass(frozen=True)
class Redirect:
    operator: str  # without its descriptor: ">", ">>", "&>", ">&", "<", "<<", "<<<" ...
    target: Word  # for a heredoc, its body

    @property
    def writes(self) -> bool:
        """Whether it opens a file for writing."""
        copies_descriptor = ">&" in self.operator and re.fullmatch(r"\d*-?", self.target.text)
        return ">" in self.operator and not copies_descriptor and self.target.text not in _NOT_A_FILE


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    # What it will run cannot be known from the line.
    opaque: bool = False
    # Spellings with or without a launcher, such as `timeout 60 make` for `make`.
    also_known_as: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        """Without its folder, and in lower case, as some file systems would find it."""
        return self.words[0].text.rpartition("/")[2].lower() if self.words else ""

    @property
    def arguments(self) -> tuple[Word, ...]:
        """For git, from the subcommand on."""
        start = 1
        while self.program == "git" and start < len(self.words) and self.words[start].text.startswith("-"):
            start += 2 if self.words[start].text in _GIT_OPTIONS_WITH_VALUE else 1
        return self.words[start:]

    @property
    def target(self) -> str:
        """All that an allow rule must accept: the variables that matter, the words, and the files written."""
        variables = [word for word in self.assignments if not _HARMLESS_ASSIGNMENT.fullmatch(word.text)]
        written = [f"{redirect.operator} {redirect.target}" for redirect in self.redirects if redirect.writes]
        return " ".join(map(str, [*(variables if self.words else self.assignments), *self.words, *written]))

    @property
    def spellings(self) -> tuple[str, ...]:
        """All that a deny or ask rule may know it by."""
        arguments = [word.text for word in self.arguments]
        here_texts = [redirect.target.text for redirect in self.redirects if redirect.operator.startswith("<<")]
        spellings = [
            self.target,
            " ".join(word.source or word.text for word in (*self.assignments, *self.words)),
            " ".join(word.text for word in self.words),
            " ".join([self.program, *map(str, self.words[1:])]),
            " ".join([self.program, *arguments]),
            *equivalents(self.program, arguments, here_texts),
            *self.also_known_as,
        ]
        return tuple(dict.fromkeys(filter(None, spellings)))
