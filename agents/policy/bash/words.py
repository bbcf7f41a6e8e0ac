"""Removes the quoting from a shell word. A word is marked literal only if bash would expand nothing in it."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from agents.policy.bash.command import Word

if TYPE_CHECKING:
    from tree_sitter import Node

_ESCAPE = re.compile(r"\\\n|\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\\n|\\([$`"\\])')
_EXPANDS = re.compile(r"[*?`]|\$.|(?:^|[=:])~")
# The escapes of $'...' that Python reads as bash does.
_SHARED_ESCAPES = re.compile(r"""(?:[^\\]|\\[abfnrtv\\'"]|\\x[0-7][0-9a-fA-F]|\\[01][0-7]{2}|\\u00[0-7][0-9a-fA-F])*""")
_PLAIN_NODES = {"word", "number", "variable_name", "test_operator"}
_JOINING_NODES = {"command_name", "concatenation", "variable_assignment"}
_QUOTED, _COMPUTED = "_", "*"


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def read_word(nodes: Iterable["Node"]) -> Word:
    """The word made of these adjacent nodes."""
    nodes = list(nodes)
    parts = [part for node in nodes for part in _parts(node)]
    outline = "".join(outline for _, outline in parts)
    in_braces = outline.partition("{")[2].rpartition("}")[0]
    expands = _EXPANDS.search(outline) or "]" in outline.partition("[")[2] or "," in in_braces or ".." in in_braces
    return Word("".join(text for text, _ in parts), not expands, "".join(map(text_of, nodes)))


def _parts(node: "Node") -> Iterator[tuple[str, str]]:
    """Each part's text, with an outline in which only what bash could expand still looks special."""
    source = text_of(node)
    if node.type in _JOINING_NODES:
        for child in node.children:
            yield from _parts(child)
    elif node.type == "raw_string":
        yield source[1:-1], _QUOTED
    elif node.type == "string":
        computed = re.search(r"`|\$.", _ESCAPE.sub("", source[1:-1]), re.DOTALL)
        yield _ESCAPE_IN_QUOTES.sub(r"\1", source[1:-1]), _COMPUTED if computed else _QUOTED
    elif node.type == "ansi_c_string":
        yield _ansi_c(source[2:-1])
    elif node.type in _PLAIN_NODES or not node.is_named:
        yield _ESCAPE.sub(r"\1", source), _ESCAPE.sub(_QUOTED, source)
    else:
        yield source, _COMPUTED


def _ansi_c(body: str) -> tuple[str, str]:
    if body.isascii() and _SHARED_ESCAPES.fullmatch(body):
        with suppress(UnicodeError):
            text = codecs.decode(body, "unicode_escape")
            if "\0" not in text:
                return text, _QUOTED
    return body, _COMPUTED
