"""Groups a search's events by action, and reads from an action's events who decided and how it ended."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from audit import index, search
from audit.engines.current import engine
from audit.events import EventName
from audit.items import Item
from audit.query import marked
from audit.search import Matches
from audit.timeline import Span

PAGE_SIZE = 50
# Most actions have two or three events, so this many nearly always fill a page.
EVENTS_PER_PAGE = 3 * PAGE_SIZE

_ENDINGS = {f"action.{status}" for status in ("succeeded", "failed", "denied", "expired", "cancelled", "unknown")}
_ANSWERS = (EventName.APPROVAL_GIVEN, EventName.APPROVAL_REFUSED)
_JUDGED = (EventName.ACTION_REQUESTED, EventName.ACTION_REHEARSED, EventName.ACTION_RELEASED)


@dataclass(frozen=True)
class Story:
    """All the events of one action, oldest first, or one event that belongs to no action."""

    events: list[Item]
    # The newest of them that the search matched.
    match: Item

    def last(self, *names: str) -> Item | None:
        return next((event for event in reversed(self.events) if event["event"] in names), None)

    @cached_property
    def summary(self) -> str:
        """Of the action as it last stood, since the operator may have edited it. Empty if all of it was erased."""
        told = [self.last(*_ENDINGS, *_ANSWERS, *_JUDGED), *self.events]
        return next((str(summary) for event in told if (summary := field(event, "summary"))), "")

    @cached_property
    def ending(self) -> Item | None:
        return self.last(*_ENDINGS, EventName.ACTION_SETTLED)

    @cached_property
    def status(self) -> str:
        """Empty for what is no action. The audit does not tell a queued action from a running one."""
        if self.ending:
            name = self.ending["event"].removeprefix("action.")
            return str(field(self.ending, "status") or name) if name == "settled" else str(name)
        if not (latest := self.last(*_JUDGED, *_ANSWERS)):
            return ""
        asks = latest["event"] in _JUDGED[:2] and latest["verdict"] == "ask" and field(latest, "mode") != "observed"
        return "pending" if asks else "running"

    @cached_property
    def answer(self) -> Item | None:
        return self.last(*_ANSWERS)

    @cached_property
    def decision(self) -> str:
        """Who or what let the action through, or refused it. Empty if nothing did."""
        judged = self.last(*_JUDGED)
        rule = _rule_in_words(str(field(judged, "rule") or "policy"))
        if self.answer and self.answer["event"] == EventName.APPROVAL_REFUSED:
            return "denied by you"
        if self.status == "denied":
            # Otherwise the second check refused it, or the floor did as it acted.
            return f"denied by {rule if judged and judged['verdict'] == 'deny' else 'the gate'}"
        if field(judged, "mode") == "observed":
            return "observed, not gated"
        if self.status in ("pending", "expired"):
            return ""
        if self.answer:
            return "approved by you" if self.answer["actor"] == "operator" else "needed no approval"
        return f"allowed by {rule}" if judged and judged["verdict"] == "allow" else ""

    @property
    def undone(self) -> bool:
        return self.last(EventName.UNDO_SUCCEEDED) is not None


@dataclass(frozen=True)
class Page:
    stories: list[Story]
    # The `before` and `top` that continue. `next` is None at the end.
    next: int | None
    top: int


def page(searches: Sequence[Matches], *, before: int | None = None, top: int | None = None) -> Page:
    """What any of the searches matches, newest first. Each action stands once, at its newest match.

    Earlier pages have shown the matches from `top` down to `before`, so their actions are left out.
    """
    seqs = sorted({seq for matches in searches for seq in matches.seqs(EVENTS_PER_PAGE + 1, before=before)})[::-1]
    newest: dict[object, Item] = {}
    known, following = [], seqs[EVENTS_PER_PAGE] + 1 if len(seqs) > EVENTS_PER_PAGE else None
    for event in reversed(search.events(seqs[:EVENTS_PER_PAGE])):
        if _key(event) not in newest and len(newest) == PAGE_SIZE:
            following = event["seq"] + 1
            break
        newest.setdefault(_key(event), event)
        known.append(event)
    actions = [key for key in newest if isinstance(key, str)]
    events = defaultdict(list)
    for event in sorted(known + search.events_of_action(*actions, but=known), key=lambda event: event["seq"]):
        events[_key(event)].append(event)
    shown = _matching(searches, actions, Span(before, top)) if actions and before and top else set()
    stories = [Story(events[key], match) for key, match in newest.items()]
    fresh = [story for story in stories if shown.isdisjoint(event["seq"] for event in story.events)]
    return Page(fresh, following, top or max(seqs, default=0))


def field(event: Item | None, *keys: str) -> Any:
    """A value in an event's payload, which may have been erased, or tampered into any shape."""
    value = event and event["payload"]
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _key(event: Item) -> object:
    return event["action"] or event["seq"]


def _matching(searches: Sequence[Matches], actions: list[str], among: Span) -> set[int]:
    found: set[int] = set()
    for matches in searches:
        query = replace(matches.query, filters=(*matches.query.filters, marked("action", *actions)))
        expression = engine().expression(query)
        for span in matches.spans:
            if part := Span(max(span.first, among.first), min(span.last, among.last)):
                found.update(index.matches(expression, part, len(part), newest_first=False))
    return found


def _rule_in_words(rule: str) -> str:
    if rule.startswith("preset:"):
        return f"the {rule.removeprefix('preset:')} preset"
    return {"floor": "the floor", "grant": "your grant for the run", "policy": "policy"}.get(rule, f'the rule "{rule}"')
