"""Finds the line where a mistake in TOML was made. The parser names the line where it noticed, which can be far on."""

import re

_TOKEN = re.compile(
    r"""
      (?P<comment> \#[^\n]* )
    | (?P<long>    "{3} (?: [^\\] | \\. )*? "{3,5} | '{3} .*? '{3,5} )
    | (?P<text>    (?!"{3}|'{3}) (?: " (?: [^"\\\n] | \\[^\n] )* " | ' [^'\n]* ' ) )
    | (?P<quote>   "{3} | '{3} | ["'] )
    | \S
    """,
    re.VERBOSE | re.DOTALL,
)
# The start of a key's line, or of a table's header.
_STATEMENT = re.compile(r"""^[ \t]*(?:["']?[\w.-]+["']?[ \t]*=(?!=)|\[\[?[ \t]*[A-Za-z_])""", re.MULTILINE)


def origin(toml: str, noticed: int | None, cause: str) -> tuple[int, str]:
    """The line and the cause, given the parser's. Without `noticed`, the parser read on to the end."""
    lines = toml.split("\n")
    stop = len(toml) if noticed is None else sum(len(line) + 1 for line in lines[: noticed - 1])
    opened: list[re.Match[str]] = []
    last = None

    def line_of(token: re.Match[str]) -> int:
        return toml.count("\n", 0, token.start()) + 1

    for token in _TOKEN.finditer(toml):
        if token.start() >= stop:
            break
        # Left open, a long string runs on to the opening quotes of the next.
        runs_on = token["long"] and token.end() > stop and _STATEMENT.search(token[0])
        if token["quote"] or runs_on:
            return line_of(token), f"The {token[0][:3]} on this line is never closed. Add the closing quotes"
        if token[0] == "[":
            opened.append(token)
        elif token[0] == "]" and opened:
            opened.pop()
        if not token["comment"]:
            last = token

    if opened and last:
        if noticed is None or _STATEMENT.match(lines[noticed - 1]):
            return line_of(opened[-1]), "The [ on this line is never closed. Add a ] after the last item"
        if cause == "Unclosed array" and last[0] not in (",", "["):
            return line_of(last), "A comma is missing after this item"
        if cause.startswith("Cannot"):
            return line_of(opened[0]), cause
    return noticed or toml.rstrip().count("\n") + 1, cause
