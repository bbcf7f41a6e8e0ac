"""A host's own allow and deny rules as policy for its seats. One that cannot be carried over exactly is left out."""

import ast
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import tomlkit

from agents.errors import Invalid
from agents.policy import rules
from agents.policy.globs import escape
from console.hosts.configuration import Settings, layout
from console.hosts.dialects import tool_name

_CALL = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_DECISIONS = {"allow": "allow", "ask": "ask", "ask_user": "ask", "prompt": "ask", "deny": "deny", "forbidden": "deny"}
_WRITES = ("files.create", "files.edit", "files.delete")


@dataclass(frozen=True)
class Found:
    source: str  # as the host spells it
    decision: str
    # With no tools, it has no equal here.
    tools: tuple[str, ...] = ()
    match: tuple[str, ...] = ()


@dataclass(frozen=True)
class Imported:
    toml: str
    left_out: list[str]


def imported(host: str, policy_toml: str) -> Imported:
    """The rules that the policy does not hold yet."""
    taken = {rule.name for rule in rules.load(policy_toml).rules}
    tables, left_out = [], []
    for found in {"claude-code": _of_claude, "codex": _of_codex, "gemini": _of_gemini}[host]():
        name = f"{host}: {found.decision} {found.source}"
        if name not in taken:
            taken.add(name)
            if table := _table(host, name, found):
                tables.append(table)
            else:
                left_out.append(f"{found.decision} {found.source}")
    return Imported("\n".join(tables), left_out)


def _table(host: str, name: str, found: Found) -> str:
    commands = found.tools == ("shell.run",)
    # Allowing every command would approve everything, and denying them all would take the sandbox's shell too.
    if not found.tools or (commands and (not found.match or any(glob.startswith("*") for glob in found.match))):
        return ""
    rule = {
        "name": name,
        "decision": found.decision,
        "tool": found.tools[0] if len(found.tools) == 1 else list(found.tools),
        "match": list(found.match),
        "when": f"seat.startsWith('{host}-')",
        "advised": commands and found.decision == "allow",
    }
    toml = tomlkit.dumps({"rule": [{key: value for key, value in rule.items() if value}]})
    try:
        rules.parse(toml)
    except Invalid:
        return ""
    return toml


def _of_claude() -> Iterator[Found]:
    settings = Settings(layout("claude-code").hooks)
    for decision in ("deny", "ask", "allow"):
        for source in map(str, settings.listed("permissions", decision)):
            call = _CALL.fullmatch(source.strip())
            yield Found(source, decision, *(_claude_rule(call[1], call[2] or "", decision) if call else ()))


def _claude_rule(tool: str, given: str, decision: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if tool == "Bash":
        glob = "*".join(map(escape, re.sub(r":\*$", " *", given).split("*")))
        return ("shell.run",), (glob,) if glob else ()
    if tool in ("Read", "Edit", "Write") and (path := _claude_path(given)):
        # As in a .gitignore, a pattern that fits a folder holds back all that is in it.
        below = "" if decision == "allow" or path.endswith(("**", "/")) else "/**"
        return ("files.read",) if tool == "Read" else _WRITES, (path + below,)
    if tool == "WebFetch" and re.fullmatch(r"domain:[\w.-]+", given):
        return ("web.fetch",), tuple(f"{scheme}://{given.removeprefix('domain:')}/*" for scheme in ("https", "http"))
    if tool in ("WebFetch", "WebSearch") and not given:
        return (f"web.{tool.removeprefix('Web').lower()}",), ()
    if (mcp := re.fullmatch(r"mcp__([\w-]+?)(?:__([\w-]+|\*))?", tool)) and not given:
        whole = mcp[2] in (None, "*")
        return (f"{tool_name('mcp', mcp[1])}.*" if whole else tool_name("mcp", mcp[1], mcp[2]),), ()
    return (), ()


def _claude_path(given: str) -> str:
    if given.startswith("~/"):
        return escape(str(Path.home().resolve())) + given[1:]
    if given.startswith("/"):
        # With one slash it starts from the settings file's own folder.
        return given[1:] if given.startswith("//") else ""
    return given.removeprefix("./") if "/" in given.rstrip("/") else given and f"**/{given}"


def _of_codex() -> Iterator[Found]:
    for path in sorted(layout("codex").hooks.with_name("rules").glob("*.rules")):
        try:
            calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
        except (SyntaxError, ValueError):
            yield Found(str(path), "all of")
            continue
        yield from map(_codex_rule, calls)


def _codex_rule(call: ast.Call) -> Found:
    try:
        given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        choices = [word if isinstance(word, list) else [word] for word in given["pattern"]]
        prefixes = [shlex.join(words) for words in product(*choices)]
        return _prefixes(", ".join(prefixes), _DECISIONS[given.get("decision", "allow")], prefixes)
    except (ValueError, KeyError, TypeError):
        return Found(ast.unparse(call), "the rule")


def _of_gemini() -> Iterator[Found]:
    settings = Settings(layout("gemini").hooks)
    for key, decision in (("exclude", "deny"), ("allowed", "allow")):
        for source in map(str, settings.listed("tools", key)):
            call = re.fullmatch(r"(?:run_shell_command|ShellTool)\((.+)\)", source)
            yield _prefixes(source, decision, [call[1]] if call else [])
    for path in sorted(settings.path.with_name("policies").glob("*.toml")):
        yield from map(_gemini_rule, Settings(path).listed("rule"))


def _gemini_rule(rule: object) -> Found:
    if not isinstance(rule, dict):
        return Found(str(rule), "the rule")
    given = rule.get("commandPrefix", [])
    prefixes = [str(prefix) for prefix in (given if isinstance(given, list) else [given])]
    source, decision = ", ".join(prefixes) or str(rule.get("toolName")), _DECISIONS.get(str(rule.get("decision")), "")
    plain = decision and rule.keys() <= {"toolName", "commandPrefix", "decision", "priority"}
    return _prefixes(source, decision, prefixes if plain else [])


def _prefixes(source: str, decision: str, prefixes: list[str]) -> Found:
    return Found(source, decision, ("shell.run",), tuple(f"{escape(p.strip())} *" for p in prefixes if p.strip()))
