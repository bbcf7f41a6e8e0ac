"""A policy, read from TOML. It is checked whole before it is used, and every complaint names its line."""

import difflib
import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from agents.errors import Invalid
from agents.policy.commands import split
from agents.policy.conditions import Condition, Facts, Undecidable
from agents.policy.decisions import Verdict
from agents.policy.matching import Rule, RuleIndex
from agents.policy.touches import Effect, Kind, Touch

KEYS = (
    "name",
    "decision",
    "tool",
    "match",
    "seats",
    "when",
    "examples",
    "counterexamples",
    "even_if_tainted",
    "advised",
)
INDEXES_KEPT = 1024

_RULE_HEADER = re.compile(r"""\s*\[\[\s*["']?rule["']?\s*\]\]""")
_RESERVED_NAME = re.compile(r"floor|taint|grant|preset:.*")
_ALTERNATIVES = re.compile(r"(?<!\\)\{[^{}\s,]*,[^{}]*\}")


class Policy:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self.index = lru_cache(INDEXES_KEPT)(self._build_index)
        # The same seats get the very same test, so what was found with it can be remembered.
        self.hides = lru_cache(INDEXES_KEPT)(self._build_hiding)

    def _build_hiding(self, *seats: str) -> Callable[[str], bool] | None:
        """A test of whether a rule denies any of the seats `files.read` of a path, or None if no rule could."""
        index = self.index("files.read", Kind.PATH)

        def denied(rule: Rule) -> list[str]:
            return [seat for seat in seats if rule.decision is Verdict.DENY and rule.covers_seat(seat)]

        def hidden(path: str) -> bool:
            rules = index.matching(Touch("files.read", Kind.PATH, path, Effect.READ))
            return any(_may_hold(rule.when, seat, path) for rule in rules for seat in denied(rule))

        return hidden if any(map(denied, index.rules)) else None

    def _build_index(self, tool: str, kind: Kind) -> RuleIndex:
        return RuleIndex((rule for rule in self.rules if rule.covers_tool(tool)), kind)


def _may_hold(when: Condition | None, seat: str, path: str) -> bool:
    known = {"seat": seat, "tool": "files.read", "args": {"path": path}, "effect": Effect.READ.value}
    try:
        return when is None or when.holds(Facts(known))
    except Undecidable:
        return True


def parse(toml: str, built_in: Collection[str] = ()) -> Policy:
    """Given the names of the built-in tools, it also refuses a name that only looks like one of them."""
    toml = toml.removeprefix("\ufeff")
    lines = toml.split("\n")
    rules: dict[str, Rule] = {}
    for table in _rule_tables(_Table(_load(toml), lines, range(len(lines)))):
        rule = _read_rule(table, default_name=f"rule {len(rules) + 1}")
        if rule.name in rules:
            raise table.fault("name", f'Another rule is named "{rule.name}". Give each a name of its own.')
        _check_tools(table, rule, built_in)
        _check_examples(table, rule)
        rules[rule.name] = rule
    return Policy(rules.values())


def _fault(line: int, message: str) -> Invalid:
    return Invalid("bad_policy", f"line {line}: {message}")


def _load(toml: str) -> dict[str, Any]:
    try:
        return tomllib.loads(toml)
    except RecursionError:
        raise _fault(1, "Lists or tables are nested too deeply. A rule needs only flat lists.") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        number = int(line[1]) if line else toml.rstrip().count("\n") + 1
        raise _fault(number, f"This is not valid TOML. {cause}.") from None


@dataclass(frozen=True)
class _Table:
    """A TOML table with the lines that it spans, since the parser keeps no positions."""

    values: dict[str, Any]
    lines: list[str]
    span: range

    def fault(self, key: str, message: str) -> Invalid:
        start = re.compile(rf"""[\s\["']*{re.escape(key)}["']?\s*[=.\]]""")
        return _fault(1 + next((at for at in self.span if start.match(self.lines[at])), self.span.start), message)

    def check_keys(self, known: Collection[str], advice: str) -> None:
        for key in self.values:
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, n=1)
                raise self.fault(
                    key, f'"{key}" is not a known key. ' + (f'Did you mean "{close[0]}"?' if close else advice)
                )

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str) or (key in self.values and not value.strip()):
            raise self.fault(key, f"{key} must be text in quotes, and not empty.")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise self.fault(key, f'{key} must be a list of text, such as ["a", "b"], with no empty item.')
        return tuple(items)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.fault(key, f"{key} must be true or false, without quotes.")
        return value


def _rule_tables(document: _Table) -> list[_Table]:
    document.check_keys(["rule"], "Begin each rule with [[rule]].")
    tables = document.values.get("rule", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise document.fault("rule", "Begin each rule with [[rule]], in double brackets.")
    starts = [at for at, line in enumerate(document.lines) if _RULE_HEADER.match(line)]
    spans = list(map(range, starts, [*starts[1:], len(document.lines)]))
    # Rules written as an inline array have no headers.
    spans += [document.span] * (len(tables) - len(spans))
    return [_Table(table, document.lines, span) for table, span in zip(tables, spans, strict=False)]


def _read_rule(table: _Table, default_name: str) -> Rule:
    table.check_keys(KEYS, f"A rule has {', '.join(KEYS)}.")
    if table.text("decision") not in list(Verdict):
        raise table.fault("decision", 'A rule needs decision = "deny", "ask" or "allow".')
    try:
        when = Condition(table.text("when")) if "when" in table.values else None
    except Undecidable as error:
        raise table.fault("when", f"when is not a valid CEL condition: {error}.") from None
    rule = Rule(
        name=table.text("name") or default_name,
        decision=Verdict(table.text("decision")),
        tools=table.texts("tool"),
        match=table.texts("match"),
        seats=frozenset(table.texts("seats")),
        when=when,
        even_if_tainted=table.flag("even_if_tainted"),
        advised=table.flag("advised"),
    )
    _check_meaning(table, rule)
    return rule


def _check_meaning(table: _Table, rule: Rule) -> None:
    """Refuse what would load, but not do what its author meant."""
    if _RESERVED_NAME.fullmatch(rule.name):
        raise table.fault("name", f'"{rule.name}" stands for a built-in decision. Choose another name.')
    if not rule.tools:
        raise table.fault("tool", 'A rule needs a tool, such as tool = "shell.run" or "files.*".')
    if any("." not in tool and "*" not in tool for tool in rule.tools):
        raise table.fault("tool", 'A tool\'s name has a dot in it, such as "files.read" or "mcp.github.*".')
    for key in ("match", "seats"):
        if table.values.get(key) == []:
            raise table.fault(key, f"{key} is empty. Fill it in, or remove it to cover all.")
    if any("*" in seat for seat in rule.seats):
        raise table.fault("seats", "seats takes whole names, not globs. Remove it to cover every seat.")
    for key in ("tool", "match"):
        if any(_ALTERNATIVES.search(glob) for glob in table.texts(key)):
            raise table.fault(key, r"A glob has no {a,b}. List one glob for each, or write \{ for a brace.")
    if rule.decision is not Verdict.ALLOW and any("\N{NO-BREAK SPACE}" in glob for glob in rule.match):
        raise table.fault("match", "match holds a no-break space, as pasted text may. Type a plain space, or *.")
    for key in ("even_if_tainted", "advised"):
        if table.flag(key) and rule.decision is not Verdict.ALLOW:
            raise table.fault(key, f"{key} is for allow rules; this rule holds either way. Remove it.")


def _check_tools(table: _Table, rule: Rule, built_in: Collection[str]) -> None:
    """A deny rule on `files.write` would hold nothing back, and say nothing."""
    for tool in (tool for tool in rule.tools if "*" not in tool and tool not in built_in):
        family, _, rest = tool.partition(".")
        if family == "mcp" and "." not in rest:
            raise table.fault("tool", f'"{tool}" names a connector. Write "{tool}.*" for all its tools.')
        families = {name.partition(".")[0] for name in built_in}
        if meant := difflib.get_close_matches(family.lower(), families, n=1, cutoff=0.85):
            names = ", ".join(sorted(name for name in built_in if name.startswith(f"{meant[0]}.")))
            raise table.fault("tool", f'There is no tool "{tool}". Choose from {names}, or write "{meant[0]}.*".')


def _check_examples(table: _Table, rule: Rule) -> None:
    for example in table.texts("examples"):
        if not _fits(rule, example):
            raise table.fault("examples", f'"{rule.name}" does not match its example "{example}". Widen match.')
    for example in table.texts("counterexamples"):
        if _fits(rule, example):
            raise table.fault("counterexamples", f'"{rule.name}" matches its counterexample "{example}". Narrow match.')


def _fits(rule: Rule, example: str) -> bool:
    """Whether `match` fits an example, read as whatever the rule's tools take."""
    readings = []
    if rule.covers_tool("shell.run"):
        readings.append(split(example).touches())
    if "://" not in example and (rule.covers_tool("files.read") or any(t.startswith("files.") for t in rule.tools)):
        readings.append((Touch("", Kind.PATH, example, Effect.READ),))
    if not readings:
        readings.append((Touch("", Kind.URL, example, Effect.FETCH),))
    # One command is enough to stop a line, but it takes all of them to allow it.
    enough = all if rule.decision is Verdict.ALLOW else any
    return any(enough(RuleIndex([rule], touch.kind).matching(touch) for touch in touches) for touches in readings)
