"""Parses and validates a policy's TOML. The whole policy is checked before use, and every error names its line."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from agents.errors import Invalid
from agents.policy.commands import split
from agents.policy.conditions import Condition, Facts, Undecidable
from agents.policy.decisions import Verdict
from agents.policy.flaws import Known, flaws
from agents.policy.matching import Rule, RuleIndex
from agents.policy.readings import below, is_absolute
from agents.policy.tables import Table, rule_tables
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
    "methods",
    "changes",
    "deletes",
)
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
INDEXES_KEPT = 1024

_RESERVED_NAME = re.compile(r"floor|taint|grant|preset:.*")
_ALTERNATIVES = re.compile(r"(?<!\\)\{[^{}\s,]*,[^{}]*\}")


class Hiding:
    """The test of whether a rule with this verdict holds back `files.read` of a path from any of the seats."""

    def __init__(self, index: RuleIndex, seats: tuple[str, ...], verdict: Verdict) -> None:
        self._index, self._seats, self._verdict = index, seats, verdict

    def __call__(self, path: str) -> bool:
        return bool(self.rules(path))

    def rules(self, path: str) -> list[str]:
        """The names of the rules that do."""
        matching = self._index.matching(Touch("files.read", Kind.PATH, path, Effect.READ))
        return [rule.name for rule in matching if any(_may_hold(rule.when, seat, path) for seat in self.bound(rule))]

    def bound(self, rule: Rule) -> list[str]:
        return [seat for seat in self._seats if rule.decision is self._verdict and rule.covers_seat(seat)]


class Policy:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self.index = lru_cache(INDEXES_KEPT)(self._build_index)
        # The same seats get the very same test, so what was found with it can be remembered.
        self.hides = lru_cache(INDEXES_KEPT)(self._build_hiding)
        self.within = lru_cache(INDEXES_KEPT)(self._build_within)

    def _build_within(self, workspace: str) -> "Policy":
        """The policy for one workspace, whose paths are judged by their relative names however a rule writes them."""

        def rebased(rule: Rule) -> Rule:
            absolute = filter(is_absolute, rule.match) if workspace and rule.decision is not Verdict.ALLOW else ()
            inside = tuple(relative for glob in absolute for relative in below(glob, workspace))
            return replace(rule, inside=inside) if inside else rule

        rules = tuple(map(rebased, self.rules))
        return self if rules == self.rules else Policy(rules)

    def _build_hiding(self, *seats: str, verdict: Verdict = Verdict.DENY) -> Callable[[str], bool] | None:
        """A test of whether a rule holds back `files.read` of a path from any of the seats, or None if none could."""
        index = self.index("files.read", Kind.PATH)
        hiding = Hiding(index, seats, verdict)
        return hiding if any(map(hiding.bound, index.rules)) else None

    def _build_index(self, tool: str, kind: Kind) -> RuleIndex:
        return RuleIndex((rule for rule in self.rules if rule.covers_tool(tool)), kind)


def _may_hold(when: Condition | None, seat: str, path: str) -> bool:
    known = {"seat": seat, "tool": "files.read", "args": {"path": path}, "effect": Effect.READ.value}
    try:
        return when is None or when.holds(Facts(known))
    except Undecidable:
        return True


def load(toml: str) -> Policy:
    """A text that was saved earlier. It loads whatever seats, tools and examples have come to mean since."""
    return Policy(rule for _, rule in _read(toml))


def parse(toml: str, known: Known | None = None) -> Policy:
    """A new text. Given what is known, it also refuses a rule that would not do what it says."""
    read = _read(toml)
    for complaint in _complaints(read, known):
        raise complaint
    return Policy(rule for _, rule in read)


@lru_cache(maxsize=2)
def review(toml: str, known: Known) -> tuple[str, ...]:
    """All that `parse` would say against a text that loads."""
    return tuple(complaint.message for complaint in _complaints(_read(toml), known))


def _read(toml: str) -> list[tuple[Table, Rule]]:
    read: dict[str, tuple[Table, Rule]] = {}
    for table in rule_tables(toml):
        rule = _read_rule(table, default_name=f"rule {len(read) + 1}")
        if rule.name in read:
            raise table.fault("name", f'Another rule is named "{rule.name}". Give each a name of its own.')
        read[rule.name] = table, rule
    return list(read.values())


def _complaints(read: list[tuple[Table, Rule]], known: Known | None) -> Iterator[Invalid]:
    for table, rule in read:
        for flaw in flaws(rule, known) if known else ():
            yield table.fault(flaw.key, flaw.message, flaw.item)
        yield from _failed_examples(table, rule)


def _read_rule(table: Table, default_name: str) -> Rule:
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
        methods=frozenset(method.upper() for method in table.texts("methods")),
        changes=table.texts("changes"),
        deletes=table.texts("deletes"),
    )
    _check_meaning(table, rule)
    _check_limits(table, rule)
    return rule


def _check_meaning(table: Table, rule: Rule) -> None:
    """Refuse what would load, but not do what its author meant."""
    if _RESERVED_NAME.fullmatch(rule.name):
        raise table.fault("name", f'"{rule.name}" stands for a built-in decision. Choose another name.')
    if not rule.tools:
        raise table.fault("tool", 'A rule needs a tool, such as tool = "shell.run" or "files.*".')
    if any("." not in tool and "*" not in tool for tool in rule.tools):
        raise table.fault("tool", 'A tool\'s name has a dot in it, such as "files.read" or "mcp.github.*".')
    for key in ("match", "seats", "methods", "changes", "deletes"):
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


def _check_limits(table: Table, rule: Rule) -> None:
    for key in ("changes", "deletes"):
        if key in table.values and (rule.decision is not Verdict.ALLOW or not rule.covers_tool("shell.run")):
            raise table.fault(key, f"{key} is for allow rules on shell.run. To hold back a path, use match on files.*.")
    if rule.methods and rule.tools != ("web.request",):
        raise table.fault("methods", 'methods needs tool = "web.request", and no other.')
    if unknown := rule.methods.difference(METHODS):
        raise table.fault("methods", f'"{min(unknown)}" is not one of {", ".join(METHODS)}.')


def _failed_examples(table: Table, rule: Rule) -> Iterator[Invalid]:
    for example in table.texts("examples"):
        if not _fits(rule, example):
            yield table.fault("examples", f'"{rule.name}" does not match its example "{example}". Widen match.')
    for example in table.texts("counterexamples"):
        if _fits(rule, example):
            yield table.fault("counterexamples", f'"{rule.name}" matches its counterexample "{example}". Narrow match.')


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
