"""Prepares the rows of the audit's pages: one for each action, under a heading for each day in the operator's zone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import groupby
from typing import TypeVar
from urllib.parse import quote

from audit import paths, tokenizer, zones
from audit.events import EventName
from audit.items import Item, to_micros
from audit.query import Query
from audit.stories import Story, field
from console.pages.event_text import bad_ending, sentence

MAX_PATHS_SHOWN = 3

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    seq: int
    name: str
    clock: str
    sentence: str
    # What is wrong with the event, if anything.
    fault: str


@dataclass(frozen=True)
class Row:
    story: Story
    time: datetime
    # Relative to the audit page.
    link: str
    outcome: str
    ended_badly: bool
    paths: list[str]
    more_paths: int
    lines: list[Line]
    fault: str


def rows(stories: Sequence[Story], query: Query, fault_seq: int | None) -> Iterator[tuple[datetime, Row]]:
    for story in stories:
        time, seq, action = local(story.match["time"], query.zone), story.match["seq"], story.match["action"]
        lines = [_line(event, time, query.zone, fault_seq) for event in story.events]
        named = _paths(story, query)
        link = f"actions/{quote(action)}" if action and action.isalnum() else f"audit/events/{seq}"
        fault = next((line.fault for line in lines if line.fault), "")
        more = max(len(named) - MAX_PATHS_SHOWN, 0)
        yield time, Row(story, time, link, *_outcome(story), named[:MAX_PATHS_SHOWN], more, lines, fault)


def by_day(timed: Iterable[tuple[datetime, T]]) -> list[tuple[str, list[T]]]:
    days = groupby(timed, key=lambda pair: f"{pair[0]:%A}, {pair[0].day} {pair[0]:%B %Y}")
    return [(day, [each for _, each in pairs]) for day, pairs in days]


def local(moment: datetime | str, zone: tzinfo) -> datetime:
    return zones.local(to_micros(datetime.fromisoformat(moment) if isinstance(moment, str) else moment), zone)


def _outcome(story: Story) -> tuple[str, bool]:
    """The row's badge, and whether it stands in for a status that would look better."""
    if bad := bad_ending(story.ending):
        return bad.word, True
    if story.match["event"] == EventName.RUN_ENDED:
        return str(field(story.match, "status") or ""), False
    if story.status == "succeeded" and story.match["tool"] == "agents.delegate":
        return "started", False
    return story.status, False


def _line(event: Item, row_time: datetime, zone: tzinfo, fault_seq: int | None) -> Line:
    time = local(event["time"], zone)
    clock = f"{time:%H:%M:%S}" if time.date() == row_time.date() else f"{time.day} {time:%b, %H:%M:%S}"
    fault = "altered" if event["altered"] else "the chain breaks here" if event["seq"] == fault_seq else ""
    return Line(event["seq"], event["event"] or "", clock, sentence(event), fault)


def _paths(story: Story, query: Query) -> list[str]:
    """The action's paths that the search names or, if it names none, all of them."""
    each = (paths.named_by(event["tool"] or "", event["payload"]) for event in story.events)
    found = list(dict.fromkeys(named.path for of_event in each for named in of_event))
    marks = {phrase[0] for group in query.filters for phrase in group if phrase[0].startswith(":path:")}
    # With no space at the end, since a phrase's last word may be unfinished.
    phrases = [f" {' '.join(phrase)}" for phrase in query.phrases]

    def closeness(path: str) -> int:
        words = f" {' '.join(tokenizer.split(path))}"
        return sum(phrase in words for phrase in phrases) + len(marks.intersection(tokenizer.of_path(path, False)))

    if len(found) > 1 and (marks or phrases):
        scores = {path: closeness(path) for path in found}
        best = max(scores.values())
        return [path for path in found if scores[path] == best]
    # Git's own files are no part of what an operator looks for.
    return [path for path in found if not path.startswith(".git/")] or found
