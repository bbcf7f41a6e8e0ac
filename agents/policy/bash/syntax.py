"""Parses a shell script into its simple commands, with tree-sitter-bash.

The grammar is made for editors, and in places reads a script differently from bash. Each such place is either corrected
here or produces an opaque command, so that a wrong parse never leads to an allow.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from agents.policy.bash.command import Command, Redirect, Word
from agents.policy.bash.parser_gaps import guesses, is_misread, is_unreadable, without_heredoc_bodies
from agents.policy.bash.words import read_word, text_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_DEPTH = 16
# Nested scripts are parsed again, so this bounds the work on all of a line.
MAX_PARSED_CHARACTERS = 1_000_000
# In a script that does not parse, the grammar's time grows with the square of their number.
_COSTLY = ("|", "<<", "((")

_COMMANDS = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SEQUENCES = {"list", "pipeline", "negated_command"}
_DATA = {"ansi_c_string", "comment", "raw_string", "heredoc_start", "heredoc_end"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_SUBSTITUTION_START = re.compile(r"\\.|`(?P<backquoted>(?:\\.|[^`\\])*+)`|\$\(|\$\[|\$\{[^{}]*\}?|`", re.DOTALL)
# Bash evaluates subscripts, offsets, indirections and arithmetic, and so runs commands hidden in a variable's value.
_INERT_EXPANSION = re.compile(r"\$\{#?(?:\w+|[@*#?$!])(?:\[[@*\d]\])?(?:(?::?[-+?]|[#%/^,])[^$`(]*|[:\d ]+)?\}")
_INERT_ARITHMETIC = re.compile(r"\$?\(\([\d\s()*/%+<>=!-]*\)\)")


class TooComplex(Exception):
    """The line is past the limits on nesting or size."""


@dataclass(frozen=True)
class _Place:
    node: "Node"
    depth: int
    # The redirects of the groups and loops around it.
    inherited: tuple[Redirect, ...] = ()
    # The grammar hangs a command's trailing redirects, and any words after them, on a node further up.
    trailing: tuple["Node", ...] = ()


class Parser:
    """Parses the scripts of one line, within one budget."""

    def __init__(self) -> None:
        self._budget = MAX_PARSED_CHARACTERS

    def commands(self, script: str, depth: int) -> list[Command]:
        if depth > MAX_DEPTH:
            raise TooComplex
        return _Script(self, script, depth).read()

    def tree(self, script: str) -> "Node":
        import tree_sitter

        self.spend(len(script) + sum(map(script.count, _COSTLY)) ** 2 // 25)
        return tree_sitter.Parser(_bash()).parse(script.encode(errors="replace")).root_node

    def spend(self, characters: int) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise TooComplex


@cache
def _bash() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def _unknown(text: str) -> Command:
    return Command((Word(text, literal=False),), opaque=True)


class _Script:
    def __init__(self, parser: Parser, script: str, depth: int) -> None:
        self._parser = parser
        self._script = script
        self._bytes = script.encode(errors="replace")
        self._root = _Place(parser.tree(script), depth)
        self._misread = is_unreadable(self._root.node, self._bytes)
        self._commands: list[Command] = []

    def read(self) -> list[Command]:
        # A long chain makes a deep tree, hence no recursion.
        waiting = [self._root]
        while waiting:
            waiting += reversed(self._visit(waiting.pop()))
        if not self._misread:
            return self._commands
        if shorter := without_heredoc_bodies(self._script, self._parser.tree):
            return [_unknown(self._script), *self._parser.commands(shorter, self._root.depth + 1)]
        return [_unknown(self._script), *self._commands, *guesses(self._script)]

    def _visit(self, place: _Place) -> list[_Place]:
        """Note what this node runs, and return the places under it that are still to be read."""
        node, depth, inherited = place.node, place.depth, place.inherited
        self._misread = self._misread or is_misread(node, self._bytes)
        children = node.named_children
        own = tuple(child for child in children if child.type in _REDIRECTS)
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return [_Place(body, depth, inherited, own + place.trailing), *(_Place(child, depth) for child in own)]
        if node.type in _SEQUENCES and children:
            *first, last = children
            return [
                *(_Place(child, depth, inherited) for child in first),
                _Place(last, depth, inherited, place.trailing),
            ]
        if node.type in _COMMANDS:
            self._note_command(node, own + place.trailing, inherited)
            return [_Place(part, depth) for child in children for part in _without_assignment(child)]
        if own or place.trailing:
            redirects = tuple(map(self._redirect, own + place.trailing))
            inherited += redirects
            self._parser.spend(len(inherited))
            if len(children) == len(own):
                self._commands.append(Command((), redirects=inherited))
        if self._read_as_text(node, depth, inherited):
            return []
        depth += node.type in _SUBSTITUTIONS
        if depth > MAX_DEPTH:
            raise TooComplex
        return [_Place(child, depth, inherited) for child in children]

    def _read_as_text(self, node: "Node", depth: int, inherited: tuple[Redirect, ...]) -> bool:
        """Deal with the nodes whose children the grammar gets wrong or leaves out. True if nothing is left to read."""
        opening = self._bytes[node.start_byte : node.start_byte + 3].lstrip(b"$ ")
        if node.type == "heredoc_body":
            self._read_heredoc(node, depth)
        elif node.type in {"expansion", "arithmetic_expansion"} or (
            node.type in _SUBSTITUTIONS and opening[:1] == b"`"
        ):
            self._scan(text_of(node), depth)
        elif node.type == "test_command":
            self._commands.append(Command(tuple(map(Word, text_of(node).split())), redirects=inherited))
            return False
        elif node.type == "c_style_for_statement" or (node.type == "compound_statement" and opening[:2] == b"(("):
            self._commands.append(_unknown(text_of(node).partition("))")[0] + "))"))
            return False
        elif node.type == "for_statement":
            # A loop over PATH changes what every command in it means.
            if (variable := node.child_by_field_name("variable")) and not text_of(variable).islower():
                self._commands.append(Command((), (Word(f"{text_of(variable)}="),)))
            return False
        elif node.type == "function_definition":
            # A function can take any program's name, and call itself without end.
            self._commands.append(Command((), (Word(text_of(node.child_by_field_name("name") or node) + "()"),)))
            return False
        elif node.child_count:
            return False
        elif node.type not in _DATA and node.type != "program":
            self._scan(text_of(node), depth)
        return True

    def _note_command(self, node: "Node", redirects: tuple["Node", ...], inherited: tuple[Redirect, ...]) -> None:
        parts = [node] if node.type == "variable_assignment" else node.children
        self._misread |= any(is_misread(part, self._bytes) for part in parts if part.type == "variable_assignment")
        pieces = [part for part in parts if part.type not in {*_REDIRECTS, "subshell", "comment"}]
        for redirect in redirects:
            after_target = redirect.children_by_field_name("destination")[0 if _closes(redirect) else 1 :]
            pieces += after_target + redirect.children_by_field_name("argument")
        groups: list[list[Node]] = []
        for piece in sorted(pieces, key=lambda piece: piece.start_byte):
            gap = self._bytes[groups[-1][-1].end_byte : piece.start_byte].replace(b"\\\n", b"") if groups else b" "
            # The grammar lets a backslash swallow the line end before it, or the one that ends a comment.
            self._misread |= b"\n" in gap or b"#" in gap
            if gap:
                groups.append([])
            groups[-1].append(piece)
        self._parser.spend(len(inherited))
        words = tuple(map(read_word, groups))
        count = next((at for at, group in enumerate(groups) if group[0].type != "variable_assignment"), len(groups))
        self._commands.append(Command(words[count:], words[:count], inherited + tuple(map(self._redirect, redirects))))

    def _redirect(self, node: "Node") -> Redirect:
        operator = next((child.type for child in node.children if not child.is_named), "")
        if node.type == "heredoc_redirect":
            body = "".join(text_of(child) for child in node.children if child.type == "heredoc_body")
            return Redirect(operator, Word(body, literal=False))
        if _closes(node):
            return Redirect(operator, Word(""))
        return Redirect(operator, read_word([n for n in node.named_children if n.type != "file_descriptor"][:1]))

    def _read_heredoc(self, body: "Node", depth: int) -> None:
        siblings = {child.type: child for child in body.parent.children} if body.parent else {}
        if "heredoc_start" not in siblings or "heredoc_end" not in siblings:
            self._misread = True
            return
        start, end = siblings["heredoc_start"], siblings["heredoc_end"]
        delimiter = re.sub(r"""["'\\]""", "", text_of(start))
        indent = rb"\t*" if "<<-" in siblings else b""
        last_line = re.compile(b"^" + indent + re.escape(delimiter.encode()) + b"$", re.MULTILINE)
        closing = last_line.search(self._bytes, start.end_byte)
        self._misread |= closing is None or closing.end() != end.end_byte
        if delimiter == text_of(start):
            # An escaped line end could join two lines into the delimiter.
            self._misread |= delimiter in text_of(body).replace("\\\n", "").split("\n")
            self._scan(self._bytes[self._bytes.rfind(b"\n", 0, body.start_byte) : end.start_byte].decode(), depth)

    def _scan(self, text: str, depth: int) -> None:
        """Find the substitutions in text where quotes mean nothing."""
        at = 0
        while found := _SUBSTITUTION_START.search(text, at):
            at = found.end()
            if found["backquoted"] is not None:
                self._commands += self._parser.commands(re.sub(r"\\([$`\\])", r"\1", found["backquoted"]), depth + 1)
            elif found[0] == "$(":
                at = self._read_substitution(text, found.start(), depth)
            elif found[0][0] != "\\" and not _INERT_EXPANSION.fullmatch(found[0]):
                self._commands.append(_unknown(found[0]))
                self._parser.spend(len(found[0]))
                at = found.start() + 1

    def _read_substitution(self, text: str, start: int, depth: int) -> int:
        """Read the `$(...)` at `start`, which ends at the first bracket with which it parses. Return where to go on."""
        end = start
        while end := text.find(")", end) + 1:
            source = text[start:end]
            if self._parser.tree(source).has_error:
                continue
            if not source.startswith("$(("):
                self._commands += self._parser.commands(source[2:-1], depth + 1)
                return end
            if not _INERT_ARITHMETIC.fullmatch(source):
                self._commands.append(_unknown(source))
            return start + 2
        self._misread = True
        return len(text)


def _closes(redirect: "Node") -> bool:
    """Closing a descriptor has no target, though the grammar takes the next word for one."""
    return any(child.type in {">&-", "<&-"} for child in redirect.children)


def _without_assignment(node: "Node") -> list["Node"]:
    """An assignment that is part of a command is no command of its own."""
    return node.named_children if node.type == "variable_assignment" else [node]
