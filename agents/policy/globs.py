"""Matches the glob patterns in rules against paths, commands and URLs.

Wildcards compile to atomic groups, so no pattern can backtrack exponentially.
"""

import fnmatch
import re
import unicodedata
from functools import cached_property

from agents.policy.touches import Kind

_TEXT_TOKEN = re.compile(r"\\[\\*?\[{]|\*+|.", re.DOTALL)
_PATH_TOKEN = re.compile(r"\\[\\*?\[{]|(?<![^/])\*\*+/|\*+|\[!?[^\]/]+\]|.", re.DOTALL)
_ESCAPED = re.compile(r"\\([\\*?\[{])")
_ORIGIN = re.compile(r"[^/]*://[^/]*")
_WORD = re.compile(r"[a-z0-9]+")
_WILD = "\0"
_WHOLE_WORD = re.compile(r"(?<![a-z0-9\0])[a-z0-9]+(?![a-z0-9\0])")


def escape(text: str) -> str:
    """The glob that matches this text and no other."""
    return re.sub(r"[\\*?\[{]", r"\\\g<0>", text)


def unescape(glob: str) -> str:
    return _ESCAPED.sub(r"\1", glob)


def has_wildcard(glob: str) -> bool:
    """Whether a path glob matches more than one text."""
    return any(character in _ESCAPED.sub("", glob) for character in "*?[")


def fold(text: str) -> str:
    """One spelling for all that differ only in letter case or Unicode normal form."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def words_in(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Glob:
    """A glob, read as suits the kind of target, and compiled on first use."""

    def __init__(self, source: str, kind: Kind) -> None:
        self._is_path = kind is Kind.PATH
        if self._is_path:
            source = source.removeprefix("./") + ("**" if source.endswith("/") else "")
        # "git push *" also matches "git push", and "docs/**" the folder itself.
        separator, tail = ("/", "/**") if self._is_path else (" ", " *")
        self._end = rf"(?:{separator}|\Z)" if source.endswith(tail) else r"\Z"
        self._tokens: list[str] = (_PATH_TOKEN if self._is_path else _TEXT_TOKEN).findall(source.removesuffix(tail))

    def matches(self, text: str) -> bool:
        return self._regex.match(text) is not None

    def required_words(self) -> list[str]:
        """Words that `words_in` finds in everything that this glob matches."""
        # "**/" takes whole folders, so a word begins after it.
        outline = "".join(_WILD if self._is_wild(token) and token[-1] != "/" else token[-1] for token in self._tokens)
        return _WHOLE_WORD.findall(fold(outline))

    def _is_wild(self, token: str) -> bool:
        return token[0] == "*" or (self._is_path and (token == "?" or (token[0] == "[" and len(token) > 1)))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        # A stretch begins at a wildcard that crosses anything, and a step within it at one that stops at a slash.
        # The earliest place that fits leaves the most for what follows, so each is an atomic group.
        stretches = [("", [""])]
        for token in self._tokens:
            steps = stretches[-1][1]
            if token[0] != "*":
                steps[-1] += self._one_character(token)
            elif self._is_path and token == "*":
                steps.append("[^/]*?")
            else:
                stretches.append(("(?:[^/]*+/)*?" if token.endswith("/") else ".*?", [""]))
        stretches[-1][1][-1] += self._end
        groups = (gap + "".join(f"(?>{step})" for step in steps) for gap, steps in stretches)
        return re.compile("".join(f"(?>{group})" for group in groups), re.DOTALL)

    def _one_character(self, token: str) -> str:
        if not self._is_wild(token):
            return re.escape(token[-1])
        unanchored = fnmatch.translate(token)[:-2]
        return f"(?!/){unanchored}"


class NarrowGlob(Glob):
    """An allow rule's glob: it does not reach out of the workspace, or to another host, unless it says so."""

    def __init__(self, source: str, kind: Kind) -> None:
        super().__init__(source, kind)
        self._is_relative = kind is Kind.PATH and not source.startswith("/")
        origin = _ORIGIN.match(source) if kind is Kind.URL else None
        self._origin = Glob(origin[0], kind) if origin else None

    def matches(self, text: str) -> bool:
        if self._is_relative and text.startswith("/"):
            return False
        # Otherwise "https://*.example.com/*" would match "https://other.test/.example.com/".
        if self._origin and not ((origin := _ORIGIN.match(text)) and self._origin.matches(origin[0])):
            return False
        return super().matches(text)


class BroadGlob(Glob):
    """A deny or ask rule's glob on paths or URLs: another letter case or normal form does not get past it."""

    def __init__(self, source: str, kind: Kind) -> None:
        super().__init__(fold(source), kind)

    def matches(self, text: str) -> bool:
        return super().matches(fold(text))
