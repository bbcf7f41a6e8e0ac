"""The `Rule` type, and an index that finds the rules that match a touch.

Only rules that share a word with the touch are tried, so a long policy stays fast.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from agents.policy.command_patterns import CommandPattern
from agents.policy.conditions import Condition
from agents.policy.decisions import Verdict
from agents.policy.globs import BroadGlob, Glob, NarrowGlob, words_in
from agents.policy.readings import readings
from agents.policy.touches import Kind, Touch


@dataclass(frozen=True)
class Rule:
    name: str
    decision: Verdict
    tools: tuple[str, ...]
    match: tuple[str, ...] = ()
    seats: frozenset[str] = frozenset()
    when: Condition | None = None
    even_if_tainted: bool = False
    advised: bool = False
    methods: frozenset[str] = frozenset()
    # The paths that an allowed command may write and delete. With neither, it may change any.
    changes: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()
    # What the absolute globs of `match` come to inside one workspace.
    inside: tuple[str, ...] = ()

    def covers_tool(self, tool: str) -> bool:
        return any(Glob(name, Kind.TOOL).matches(tool) if "*" in name else name == tool for name in self.tools)

    def covers_seat(self, seat: str) -> bool:
        return not self.seats or seat in self.seats

    def covers_method(self, method: str | None) -> bool:
        return self.decision is not Verdict.ALLOW if method is None else method in self.methods

    def covers_change(self, change: Touch) -> bool:
        if not (self.changes or self.deletes):
            return True
        writes, deletes = self._change_globs
        return any(glob.matches(change.target) for glob in (deletes if change.tool == "files.delete" else writes))

    @cached_property
    def _change_globs(self) -> list[list[NarrowGlob]]:
        return [[NarrowGlob(source, Kind.PATH) for source in globs] for globs in (self.changes, self.deletes)]

    def globs(self, kind: Kind) -> list[Glob | CommandPattern]:
        if self.decision is Verdict.ALLOW:
            return [NarrowGlob(source, kind) for source in self.match]
        meant = [each for source in self.match for each in readings(source, kind)]
        if kind is Kind.COMMAND:
            # In a command, letter case tells one option from another.
            return [*(Glob(each, kind) for each in meant), *filter(None, map(CommandPattern.of, self.match))]
        return [BroadGlob(each, kind) for each in (*meant, *(self.inside if kind is Kind.PATH else ()))]


class RuleIndex:
    """Rules, for one kind of target. Each glob is filed under the rarest word that it requires."""

    def __init__(self, rules: Iterable[Rule], kind: Kind) -> None:
        self.rules = tuple(rules)
        self._matching_all = [place for place, rule in enumerate(self.rules) if not rule.match]
        self._by_word: dict[str, list[tuple[int, Glob | CommandPattern]]] = defaultdict(list)
        globs = [(at, glob, glob.required_words()) for at, rule in enumerate(self.rules) for glob in rule.globs(kind)]
        counts = Counter(word for _, _, words in globs for word in words)
        for place, glob, words in globs:
            self._by_word[min(words, key=counts.__getitem__, default="")].append((place, glob))

    def matching(self, touch: Touch) -> list[Rule]:
        """The rules whose `match` fits, in the order written. Their seats and conditions are left to the caller."""
        if not self.rules:
            return []
        places = {*self._matching_all, *self._places(touch.target)}
        for alias in touch.aliases:
            places.update(place for place in self._places(alias) if self.rules[place].decision is not Verdict.ALLOW)
        rules = [self.rules[place] for place in sorted(places)]
        return [rule for rule in rules if rule.decision is not Verdict.ALLOW] if touch.opaque else rules

    def _places(self, text: str) -> list[int]:
        words = self._by_word.keys() & {"", *words_in(text)}
        return [place for word in words for place, glob in self._by_word[word] if glob.matches(text)]
