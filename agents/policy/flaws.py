"""Why a rule that is well formed would not do what it says, such as a deny rule that could never match.

A text with a flaw is not saved. One that is already stored still loads, and its flaws are reported.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agents.policy.decisions import Verdict
from agents.policy.globs import Glob
from agents.policy.matching import Rule
from agents.policy.readings import below
from agents.policy.touches import Effect, Kind

# Hosts bring tools of their own under these, so not all their names can be known.
OPEN_FAMILIES = ("mcp.", "host.")
LOOKS_ALIKE = 0.85

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_COMPARISON = re.compile(r"""(?<![\w.])(seat|tool|effect)\s*(?:[=!]=\s*("[^"]*"|'[^']*')|in\s*\[([^\]]*)\])""")
_SEVERAL = "looks like several globs. Put each in quotes of its own."
_PATH_MISTAKES = {
    r"\.\.(/|$)": "leaves the workspace. Write an absolute path.",
    r"!": "begins with !, and a glob cannot be negated. List what to hold back.",
    r"\^|.*(\$$|\\\.)": "looks like a regular expression. Write a glob, such as **/*.pem.",
    r"(\\[\\*?\[{]|[^\\])*\\[^\\*?\[{]": "has a backslash. Separate folders with /.",
    r"~[^/$]+/|\$(?!HOME\b|\{HOME\})[{A-Z]": "is not expanded, as only ~ and $HOME are. Write the path out.",
    r"\w+://": "is a URL, and these tools take paths. Write a path, or name a tool such as web.*.",
    r"(Edit|Glob|Grep|Read|Write)\(.*\)$": "is in a host's notation. Write only the path, such as db/**.",
    r".*[/*].*, |.*, .*[/*]|.*\w[ ,;]\*+[./]|.*\|": _SEVERAL,
}
_COMMAND_MISTAKES = {
    r".*\w\|\w|[\w* -]+, \w": _SEVERAL,
    r".*(\||&&|; )": "spans several commands, and each is judged alone. Give each a glob of its own.",
    r"\^|.*\\s|(|git [a-z-]+|.* -[\w-]+)\.\*": "looks like a regular expression. Write a glob, such as git push *.",
    r"\w+\(.*\)$": "is in a host's notation. Write only the command, such as git push *.",
    r"\$ |`": "has a prompt or backticks around it. Write only the command, such as git push *.",
    r".* (<[\w-]+>|\.{3}$|\u2026)": "has a blank to fill in. Write * for any text.",
    r".* [\u2013\u2014]": "has a typographic dash. Type its option again, with - or --.",
    r"(?i:drop \w|delete from|truncate table)": "is SQL, not a program. Put * around it, as in *DROP TABLE*.",
    r"[\w-]+(/[\w-]+)*/\*\*$": 'is a path, and what a command changes is judged as files.*. Write tool = "files.*".',
}
_URL_MISTAKES = {
    r"\^|.*\\\.": "looks like a regular expression. Write a glob, such as https://example.com/*.",
    r"\w+\(.*\)$": "is in a host's notation. Write only the address, such as example.com.",
    r"[^?]*(, |\|)|[^/?]*[ ,]": _SEVERAL,
}


@dataclass(frozen=True)
class Known:
    """What a rule can name in this installation."""

    tools: frozenset[str]
    seats: frozenset[str] = frozenset()
    # Each connector, with the names of its tools.
    connectors: tuple[tuple[str, tuple[str, ...]], ...] = ()
    runner_roots: tuple[str, ...] = ()


class Flaw(NamedTuple):
    key: str
    item: str
    message: str


def flaws(rule: Rule, known: Known) -> Iterator[Flaw]:
    # An allow rule may be written ahead of its seat or tool, since nothing gets past it meanwhile.
    strict = rule.decision is not Verdict.ALLOW
    for tool in rule.tools:
        if message := _of_tool(tool, known, strict):
            yield Flaw("tool", tool, message)
    if not strict:
        return
    for seat in sorted(rule.seats.difference(known.seats)):
        hint = _hint(seat, known.seats, 0.6) or "Create the seat first, or remove seats to cover them all."
        yield Flaw("seats", seat, f'There is no seat "{seat}". {hint}')
    for glob in rule.match:
        if message := _of_glob(glob.strip(), rule, known):
            yield Flaw("match", glob, f'"{glob}" {message}')
    for name, one, several in _COMPARISON.findall(rule.when.source if rule.when else ""):
        for quoted in _QUOTED.findall(one or several):
            if message := _of_comparison(name, quoted[1:-1], known):
                yield Flaw("when", quoted[1:-1], message)


def _of_comparison(name: str, value: str, known: Known) -> str:
    if name == "tool":
        return (
            "A condition takes no glob. Write tool.startsWith(...)." if "*" in value else _of_tool(value, known, True)
        )
    choices = sorted(known.seats) if name == "seat" else [effect.value for effect in Effect]
    hint = _hint(value, choices, 0.6) or f"Choose from {', '.join(choices) or 'the seats, once there is one'}."
    return "" if value in choices else f'There is no {name} "{value}". {hint}'


def _of_tool(tool: str, known: Known, strict: bool) -> str:
    family, _, rest = tool.partition(".")
    if family == "mcp" and "." not in rest and "*" not in rest:
        return f'"{tool}" names a connector. Write "{tool}.*" for all its tools.'
    if family == "mcp":
        return _of_connector(*rest.partition(".")[::2], known) if strict else ""
    start, wild, _ = tool.partition("*")
    if any(tool.startswith(each) or (wild and each.startswith(start)) for each in OPEN_FAMILIES):
        return ""
    if any(map(Glob(tool, Kind.TOOL).matches, known.tools)) or (wild and not strict):
        return ""
    families = {name.partition(".")[0] for name in known.tools}
    if meant := difflib.get_close_matches(re.split(r"[._*]", tool.lower())[0], families, n=1, cutoff=LOOKS_ALIKE):
        names = ", ".join(sorted(name for name in known.tools if name.startswith(f"{meant[0]}.")))
        return f'There is no tool "{tool}". Choose from {names}, or write "{meant[0]}.*".'
    choices = ", ".join(f"{name}.*" for name in sorted(families))
    return f'There is no tool "{tool}". Choose from {choices} and mcp.CONNECTOR.*.' if strict else ""


def _of_connector(connector: str, tool: str, known: Known) -> str:
    """A host's own servers go by such names too, so only a near miss is surely a mistake."""
    if "*" in connector:
        return ""
    connectors = dict(known.connectors)
    if connector not in connectors:
        hint = _hint(connector, connectors, LOOKS_ALIKE)
        return hint and f'There is no connector "{connector}". {hint}'
    offered = connectors[connector]
    hint = "" if "*" in tool or "/" in tool or tool in offered else _hint(tool, offered, LOOKS_ALIKE)
    return hint and f'{connector} offers no tool "{tool}". {hint}'


def _of_glob(glob: str, rule: Rule, known: Known) -> str:
    families = {tool.partition(".")[0] for tool in rule.tools}
    if families == {"files"}:
        if root := next((root for root in known.runner_roots if glob.startswith(root) and below(glob, root)), None):
            return f"is under {root}, the root of a runner. Write it relative to that."
        if rule.decision is Verdict.DENY and set(rule.tools) <= {"files.list", "files.search"}:
            return 'would still be found from the folder above it. Add "files.read" to the tools, which hides it.'
        return _mistake(glob, _PATH_MISTAKES)
    if rule.tools == ("shell.run",):
        return _mistake(_QUOTED.sub("", glob), _COMMAND_MISTAKES)
    if families == {"web"} and "web.search" not in rule.tools:
        return _mistake(glob, _URL_MISTAKES)
    # Only a connector's resources and prompts, as in `mcp.docs.resources/read`, have a target of their own.
    has_target = any("/" in tool for tool in rule.tools)
    if families <= {"mcp", "host", "wasm"} and not has_target and not glob.startswith(("*", "wasm.", *OPEN_FAMILIES)):
        return "would be compared with the tool's name, never its arguments. Test those with when."
    return ""


def _mistake(glob: str, mistakes: Mapping[str, str]) -> str:
    return next((message for pattern, message in mistakes.items() if re.match(pattern, glob)), "")


def _hint(name: str, names: Collection[str], cutoff: float) -> str:
    by_lower_case = {each.lower(): each for each in names}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return f'Did you mean "{by_lower_case[close[0]]}"?' if close else ""
