"""A host's own allow, ask and deny rules, read from its files and put in policy's terms.

A rule that says more than policy can is marked as inexact, with the tools and globs that take in all that it covers.
"""

import ast
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from agents.policy.globs import escape
from console.hosts.configuration import Settings, layout
from console.hosts.tool_mapping import tool_name

SHELL = ("shell.run",)

_CALL = re.compile(r"([\w*.-]+)(?:\((.*)\))?", re.DOTALL)
_DECISIONS = {"allow": "allow", "ask": "ask", "ask_user": "ask", "prompt": "ask", "deny": "deny", "forbidden": "deny"}
_READS = ("files.read",)
_WRITES = ("files.create", "files.edit", "files.delete")
_CLAUDE_TOOLS = {
    "Bash": SHELL,
    "Read": _READS,
    "Glob": ("files.list",),
    "Grep": ("files.search",),
    **dict.fromkeys(("Edit", "MultiEdit", "Write"), _WRITES),
    "WebFetch": ("web.fetch",),
    "WebSearch": ("web.search",),
}
_CLAUDE_PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json")
_GEMINI_TOOLS = {
    **dict.fromkeys(("run_shell_command", "ShellTool"), SHELL),
    **dict.fromkeys(("read_file", "ReadFileTool"), _READS),
    **dict.fromkeys(("glob", "list_directory"), ("files.list",)),
    "grep_search": ("files.search",),
    **dict.fromkeys(("replace", "write_file", "EditTool", "WriteFileTool"), _WRITES),
    **dict.fromkeys(("web_fetch", "WebFetchTool"), ("web.fetch",)),
    "google_web_search": ("web.search",),
}
_GEMINI_PLAIN_KEYS = {"toolName", "mcpName", "commandPrefix", "decision", "priority", "denyMessage", "deny_message"}
_BASH_PARAMETER = re.compile(r"(dangerouslyDisableSandbox|description|run_in_background):|timeout:\d")


@dataclass(frozen=True)
class Found:
    source: str  # as the host spells it
    decision: str
    # With no tools, it concerns nothing that policy lets through.
    tools: tuple[str, ...] = ()
    match: tuple[str, ...] = ()
    exact: bool = True


def of(host: str) -> Iterator[Found]:
    return {"claude-code": _of_claude, "codex": _of_codex, "gemini": _of_gemini}[host]()


def of_project(host: str, project: Path) -> Iterator[Found]:
    """Only what it holds back, since a repository's authors must not grant themselves anything."""
    for name in _CLAUDE_PROJECT_FILES if host == "claude-code" else ():
        yield from _claude_rules(Settings(project / name, lenient=True), ("deny", "ask"))


def _of_claude() -> Iterator[Found]:
    return _claude_rules(Settings(layout("claude-code").hooks), ("deny", "ask", "allow"))


def _claude_rules(settings: Settings, decisions: tuple[str, ...]) -> Iterator[Found]:
    for decision in decisions:
        for source in map(str, settings.listed("permissions", decision)):
            call, found = _CALL.fullmatch(source.strip()), Found(source, decision)
            yield _claude_rule(found, call[1], "" if call[2] in (None, "*") else call[2].strip()) if call else found


def _claude_rule(found: Found, tool: str, given: str) -> Found:
    allows = found.decision == "allow"
    if mcp := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", tool):
        return replace(found, tools=(_mcp(mcp[1], mcp[2]),), exact=not given and not (allows and "*" in mcp[1]))
    if "*" in tool:
        return replace(found, tools=_fitting(tool, _CLAUDE_TOOLS), exact=False)
    found = replace(found, tools=_CLAUDE_TOOLS.get(tool, ()))
    if not given or not found.tools:
        # The host allows its file tools only in the project, which a rule with no path would not say.
        return replace(found, exact=not (allows and any(name.startswith("files.") for name in found.tools)))
    if tool == "Bash" and not _BASH_PARAMETER.match(given):
        plain = re.sub(r"\\([()])", r"\1", re.sub(r":\*$", " *", given))
        return replace(found, match=("*".join(map(escape, plain.split("*"))),))
    if tool == "WebFetch" and (domain := re.fullmatch(r"domain:([\w.*-]+)", given)):
        ports = ("",) if allows else ("", ":*")
        match = tuple(f"{scheme}://{domain[1]}{port}/*" for scheme in ("https", "http") for port in ports)
        return replace(found, match=match, exact=not (allows and "*" in given))
    if found.tools[0].startswith("files."):
        # An exception to a deny is dropped, which only denies more.
        return replace(found, tools=()) if given.startswith("!") else _claude_paths(found, given)
    return replace(found, exact=False)


def _claude_paths(found: Found, given: str) -> Found:
    allows = found.decision == "allow"
    if not allows and found.tools[0] in ("files.list", "files.search"):
        # Only a rule on reading keeps a path out of a search that begins above it.
        found = replace(found, tools=(*found.tools, *_READS))
    if given.startswith("~/"):
        paths = [escape(str(Path.home().resolve())) + given[1:]]
    elif given.startswith("//"):
        paths = [given[1:]]
    elif given.startswith("/"):
        # It starts from the settings file's own folder, though its writer often means the project.
        paths = [escape(str(layout("claude-code").hooks.parent.resolve())) + given, *([] if allows else [given[1:]])]
    else:
        anchored = "/" in (given if allows else given.removesuffix("**")).rstrip("/")
        paths = [given.removeprefix("./") if anchored else f"**/{given}"]
    # As in a .gitignore, a pattern that fits a folder holds back all that is in it.
    below = "" if allows or given.endswith(("**", "/")) else "/**"
    # Holding back more is safe, so braces are taken for the choices that their writer meant.
    return replace(
        found, match=tuple(each + below for path in paths for each in ([path] if allows else _choices(path)))
    )


def _choices(glob: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    return [glob[: braces.start()] + choice + glob[braces.end() :] for choice in braces[1].split(",")]


def _of_codex() -> Iterator[Found]:
    for path in sorted(layout("codex").hooks.with_name("rules").glob("*.rules")):
        try:
            calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
        except (OSError, SyntaxError, ValueError):
            yield Found(str(path), "unreadable", SHELL, exact=False)
            continue
        yield from map(_codex_rule, calls)


def _codex_rule(call: ast.Call) -> Found:
    if ast.unparse(call.func) != "prefix_rule":
        return Found(ast.unparse(call), "the rule")
    given = dict(zip(("pattern", "decision"), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    decision = "unreadable"
    try:
        decision = _DECISIONS[ast.literal_eval(given.get("decision", "'allow'"))]
        choices = [word if isinstance(word, list) else [word] for word in ast.literal_eval(given["pattern"])]
        prefixes = [shlex.join(words) for words in product(*choices)]
    except (ValueError, KeyError, TypeError):
        return Found(ast.unparse(call), decision, SHELL, exact=False)
    return Found(", ".join(prefixes), decision, SHELL, _globs(prefixes))


def _of_gemini() -> Iterator[Found]:
    settings = Settings(layout("gemini").hooks)
    for key, decision in (("exclude", "deny"), ("confirmationRequired", "ask"), ("allowed", "allow")):
        for source in map(str, settings.listed("tools", key)):
            call = _CALL.fullmatch(source)
            rule = {"toolName": call[1], **({"commandPrefix": call[2]} if call[2] else {})} if call else {}
            yield replace(_gemini_rule(rule | {"decision": decision}), source=source)
    for path in sorted(settings.path.with_name("policies").glob("*.toml")):
        yield from map(_gemini_rule, Settings(path).listed("rule"))


def _gemini_rule(rule: object) -> Found:
    if not isinstance(rule, dict):
        return Found(str(rule), "the rule")
    prefixes, names = _listed(rule.get("commandPrefix")), _listed(rule.get("toolName"))
    decision = _DECISIONS.get(str(rule.get("decision")), "unreadable")
    conditions = sorted(rule.keys() - _GEMINI_PLAIN_KEYS)
    source = " ".join(
        [", ".join(prefixes or names), *(f"{key}={rule[key]}" for key in ("mcpName", *conditions) if key in rule)]
    ).strip()
    if "mcpName" in rule:
        tools = tuple(_mcp(str(rule["mcpName"]), name) for name in names or ["*"])
    else:
        tools = tuple(dict.fromkeys(tool for name in names for tool in _gemini_tools(name)))
    if (prefixes or "commandRegex" in rule) and tools in ((), SHELL):
        return Found(source, decision, SHELL, _globs(prefixes), exact=not conditions and decision != "unreadable")
    # Its file tools stay in the project, and a rule for every tool usually has exceptions of a higher priority.
    broad = any(tool.startswith(("files.", "mcp.*")) for tool in tools) if decision == "allow" else "*" in names
    return Found(source, decision, tools, exact=not (conditions or prefixes or broad or decision == "unreadable"))


def _gemini_tools(name: str) -> tuple[str, ...]:
    if mcp := re.fullmatch(r"mcp_([^_]+)(?:_(.+))?", name):
        return (_mcp(mcp[1], mcp[2]),)
    return _fitting(name, _GEMINI_TOOLS)


def _fitting(glob: str, known: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Our tools for those of the host whose names fit."""
    if glob == "*":
        return ("*",)
    fits = re.compile(".*".join(map(re.escape, glob.split("*")))).fullmatch
    tools = [tool for name, ours in known.items() if fits(name) for tool in ours]
    could_be_mcp = "*" in glob and "mcp".startswith(glob.partition("*")[0][:3])
    return tuple(dict.fromkeys([*tools, *(["mcp.*"] if could_be_mcp else [])]))


def _mcp(server: str, tool: str | None) -> str:
    parts = ("*".join(map(tool_name, part.split("*"))) for part in (server, tool or "*"))
    return ".".join(["mcp", *parts])


def _listed(given: object) -> list[str]:
    return [str(each) for each in (given if isinstance(given, list) else [given]) if each]


def _globs(prefixes: list[str]) -> tuple[str, ...]:
    return tuple(f"{escape(prefix.strip())} *" for prefix in prefixes if prefix.strip())
