"""Detects the constructs that tree-sitter-bash is known to parse differently from bash.

A script that contains one is marked opaque.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from agents.policy.bash.command import SHELLS, Command, Word

if TYPE_CHECKING:
    from tree_sitter import Node

# The grammar skips these as blanks; to bash they are part of a word.
_FALSE_BLANK = re.compile("[\0\r\v\f\ufeff]".encode())
# Bash joins continued lines first, so these can make `$(` or `<(`.
_CONTINUED_OPENING = re.compile(rb"[$<>]\\\n")
_ESCAPED_BLANK_AHEAD = re.compile(rb"(?:[ \t]|\\\n)*+\\[ \t]")
_WORD_GOES_ON = re.compile(rb"(?:\\\n)*+[^\s;&|)<>`]")
# `{PATH}>file` is taken for an argument, where bash sets that variable.
_NAMED_DESCRIPTOR = re.compile(rb"\{\w++(?:\[[^\]\s]{0,200}\])?\}[<>]")
_BEFORE_A_COMMENT = re.compile(rb"(?<!\\)[ \t\n;&|(]\Z")
_QUOTED = re.compile(rb"""\\.|'[^']*+'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
# A heredoc with a quoted delimiter, where nothing in the rest of its line could put off the start of its body.
_QUOTED_HEREDOC = re.compile(
    r"""(?<!<)<<[ ]?(?P<start>(?P<quote>['"])(?P<delimiter>\w+)(?P=quote))(?![^ \n;&|>])[\w ;&|>./=~-]{0,200}+\n"""
)


def is_misread(node: "Node", script: bytes) -> bool:
    start, end = node.start_byte, node.end_byte
    before = script[max(0, start - 2) : start]
    if _NAMED_DESCRIPTOR.match(script, start):
        return True
    if before in {b"\\ ", b"\\\t"} or _ESCAPED_BLANK_AHEAD.match(script, end):
        # An escaped blank at the edge of a word is dropped. Quoted text has no such edges.
        return node.type not in {"string_content", "heredoc_content"}
    match node.type:
        case "comment":
            return bool(before) and not _BEFORE_A_COMMENT.search(before)
        case "word":
            # Brackets and braces with blanks between them are taken for one word.
            return _has_unquoted(rb"\s", script[start:end])
        case "regex":
            # After `==` or `=~` all up to a `]]` is taken for a pattern, even among a command's arguments.
            in_command = node.parent is not None and node.parent.type == "command"
            return _has_unquoted(rb"[\s|&;<>]" if in_command else rb"[<>]\(", script[start:end])
        case "simple_expansion":
            # A lone `$` is joined to the next word, even across a line end.
            return not re.fullmatch(rb"\s*\$[^\s\\]+", script[start:end])
        case "concatenation" | "variable_assignment":
            return any(left.end_byte != right.start_byte for left, right in pairwise(node.children))
        case "number":
            # Descriptor 0 is taken for an argument.
            return script.startswith((b"<", b">"), end)
        case "file_descriptor":
            return not script[start:end].isdigit()
        case "heredoc_redirect":
            # The grammar drops a dash that stands just before it.
            return before.endswith(b"-") or script.startswith(b"-", start)
        case "file_redirect" | "herestring_redirect":
            if any(_ESCAPED_BLANK_AHEAD.match(script, child.end_byte) for child in node.children):
                return True
            # To a plain `sh`, the `&` ends the command, and the words after the target are another.
            if script.startswith(b"&>", start) and node.named_child_count > 1:
                return True
            # The target is cut short, and its rest taken for an argument.
            targets = (child for child in node.named_children if child.type != "file_descriptor")
            return any(_WORD_GOES_ON.match(script, target.end_byte) for target in targets)
        case "test_command" if not script.startswith(b"[[", start):
            # `[` is an ordinary command, so `[ a || b ]` runs `b`.
            return _has_unquoted(rb"[|&;<>\n]", script[start:end])
    return False


def is_unreadable(root: "Node", script: bytes) -> bool:
    return root.has_error or bool(_FALSE_BLANK.search(script) or _CONTINUED_OPENING.search(script))


def _has_unquoted(pattern: bytes, text: bytes) -> bool:
    return bool(re.search(pattern, _QUOTED.sub(b"", text)))


def guesses(script: str) -> Iterator[Command]:
    """What a script that was not understood might run, so that deny rules still have their say."""
    for piece in re.split(r"[;&|\n()`]", script.replace("\\\n", "")):
        if words := re.sub(r"""["'\\]""", "", piece).split():
            yield Command(tuple(map(Word, words)), opaque=True)


def without_heredoc_bodies(script: str, tree_of: Callable[[str], "Node"]) -> str:
    """The script less the bodies of its quoted heredocs, which are data however the grammar stumbles over them.

    Empty if it has none, if the grammar does not take each for a heredoc, or if a shell might run one.
    """
    kept, starts, at = "", [], 0
    while (heredoc := _QUOTED_HEREDOC.search(script, at)) and (
        end := f"{script}\n".find(f"\n{heredoc['delimiter']}\n", heredoc.end() - 1) + 1
    ):
        kept += script[at : heredoc.start("start")]
        starts.append(len(kept.encode(errors="replace")))
        kept += script[heredoc.start("start") : heredoc.end()]
        at = end
    kept += script[at:]
    # With a heredoc of another form about, whose body comes first cannot be told.
    if kept == script or kept.count("<<") != len(starts):
        return ""
    if any(word.text.rpartition("/")[2] in SHELLS for command in guesses(kept) for word in command.words):
        return ""
    root = tree_of(kept)
    nodes = (root.descendant_for_byte_range(start, start + 1) for start in starts)
    return kept if all(node and node.type == "heredoc_start" for node in nodes) else ""
