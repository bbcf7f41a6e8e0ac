"""A host's own rules as policy for its seats. The import never allows what the host's rules hold back.

An allow rule that cannot be carried over exactly is left out. An ask or deny rule becomes a wider rule that asks.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit

from agents.errors import Invalid
from agents.policy import rules
from agents.policy.flaws import Known
from console.hosts import permissions
from console.hosts.permissions import SHELL, Found

_PROGRAM = re.compile(r"[\w./-]+(?=[ *|]|$)")


@dataclass(frozen=True)
class Imported:
    toml: str
    left_out: list[str]
    # Each names the host's rule, and what is asked about in its place.
    widened: list[str]


def imported(host: str, policy_toml: str, projects: Mapping[str, Path]) -> Imported:
    """The rules that the policy does not hold yet: the user's own, and those of each seat's project for that seat."""
    given = [("", found) for found in permissions.of(host)]
    given += [(seat, found) for seat, folder in projects.items() for found in permissions.of_project(host, folder)]
    return _converted(host, policy_toml, given)


def lacks_project_rules(host: str, policy_toml: str, seat: str, project: Path) -> bool:
    """Whether the project's settings hold back something that policy could, and does not yet."""
    return bool(_converted(host, policy_toml, [(seat, found) for found in permissions.of_project(host, project)]).toml)


def _converted(host: str, policy_toml: str, given: list[tuple[str, Found]]) -> Imported:
    """Each rule comes with its seat, or with "" if it is for all of the host's."""
    taken = {rule.name for rule in rules.load(policy_toml).rules}
    tables, left_out, widened = [], [], []
    for seat, found in given:
        said = f"{found.decision} {found.source}"
        if (name := f"{seat or host}: {said}") in taken:
            continue
        taken.add(name)
        for choice in _choices(found):
            if table := _table(host, seat, name, choice):
                tables.append(table)
                if choice is not found:
                    widened.append(f"{said} (asks for {', '.join(choice.match or choice.tools)})")
                break
        else:
            left_out.append(said)
    return Imported("\n".join(tables), left_out, widened)


def _choices(found: Found) -> Iterator[Found]:
    """The rules that may stand for it, the closest first."""
    commands = found.tools == SHELL
    # Allowing every command would approve everything.
    if found.decision == "allow":
        sweeping = "shell.run" in found.tools and (not found.match or any(glob[0] == "*" for glob in found.match))
        yield from [found] if found.tools and found.exact and not sweeping else []
    # A host drops a shell that is denied outright. As a rule, that would take the sandbox's shell too.
    elif found.tools and not (commands and found.exact and found.decision == "deny" and not found.match):
        yield from [found] if found.exact else []
        asking = replace(found, decision="ask")
        yield asking
        programs = [_PROGRAM.match(glob) for glob in found.match]
        if commands and all(programs):
            yield replace(asking, match=tuple(dict.fromkeys(f"{program[0]} *" for program in programs if program)))
        yield replace(asking, match=tuple(_loosened(glob) for glob in found.match))
        yield replace(asking, match=())


def _loosened(glob: str) -> str:
    """With a wildcard for braces, and for the way up out of a folder that is not known."""
    return re.sub(r"\{[^{}]*\}", "*", re.sub(r"^(\.\./)+", "**/", glob))


def _table(host: str, seat: str, name: str, found: Found) -> str:
    rule = {
        "name": name,
        "decision": found.decision,
        "tool": found.tools[0] if len(found.tools) == 1 else list(found.tools),
        "match": list(found.match),
        "seats": [seat] if seat else [],
        "when": "" if seat else f"seat.startsWith('{host}-')",
        "advised": found.tools == SHELL and found.decision == "allow",
    }
    toml = tomlkit.dumps({"rule": [{key: value for key, value in rule.items() if value}]})
    try:
        rules.parse(toml, Known(tools=frozenset(found.tools), seats=frozenset({seat})))
    except Invalid:
        return ""
    return toml
