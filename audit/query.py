"""Parses the audit's search syntax.

A filter is either understood or refused with the reason. Anything that is not a filter is searched for as typed.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from itertools import islice, takewhile

from audit import tokenizer, typed_times, zones
from audit.errors import BadSearch
from audit.events import EventName
from audit.items import EARLIEST, LATEST, to_micros
from audit.typed_times import Clock, Period

MAX_CHARACTERS = 4096
MAX_TERMS = 32
MAX_WORDS_IN_TERM = 64
MAX_WORDS_IN_TIME = 7
MAX_TIME_CHARACTERS = 64

Phrase = tuple[str, ...]

TIME_FIELDS = ("since", "until", "before", "on")
FIELDS = (*tokenizer.FIELDS, "path", *TIME_FIELDS)
_OTHER_NAMES = {"after": "since", "date": "on", "file": "path"}
_TERM = re.compile(
    rf"""(?P<minus>-(?=[^\s-]))?
    (?:(?P<field>(?a:{"|".join((*FIELDS, *_OTHER_NAMES))})):(?!//)\s*)?
    (?:["“](?P<quoted>(?<=")[^"]+(?=")|(?<=“)[^”]+(?=”))["”](?!\S)|(?P<bare>\S+)|(?(field)|(?!)))""",
    re.VERBOSE | re.IGNORECASE,
)
_VERDICTS = {
    spelling: verdict
    for verdict, spellings in {
        "allow": "allowed",
        "ask": "asked",
        "approve": "approved",
        "deny": "denied denial refuse refused reject rejected block blocked",
    }.items()
    for spelling in (verdict, *spellings.split())
}
_AS_TEXT = "To look for it as text, put it in quotes."


@dataclass(frozen=True)
class Query:
    # The last word of each may be unfinished.
    phrases: tuple[Phrase, ...] = ()
    # Groups of alternatives. An event must hold one of each group.
    filters: tuple[tuple[Phrase, ...], ...] = ()
    excluded: tuple[Phrase, ...] = ()
    since: int = EARLIEST
    until: int = LATEST  # Exclusive.
    zone: tzinfo = UTC
    # The terms as typed, less the time filters.
    timeless: tuple[str, ...] = ()
    is_cut: bool = False


@dataclass(frozen=True)
class _Time:
    field: str
    value: Period | Clock
    negated: bool


def marked(field: str, *values: str) -> tuple[Phrase, ...]:
    """The filter for a field having any of these values."""
    return tuple((tokenizer.mark(field, value),) for value in values)


def parse(text: str, zone: tzinfo = UTC, now: datetime | None = None) -> Query:
    now = (now or datetime.now(UTC)).astimezone(zone)
    phrases: list[Phrase] = []
    excluded: list[Phrase] = []
    filters: dict[str, list[Phrase]] = defaultdict(list)
    times, timeless = [], []
    terms = list(islice(_TERM.finditer(text[:MAX_CHARACTERS]), MAX_TERMS + 1))
    is_cut, terms = len(text) > MAX_CHARACTERS or len(terms) > MAX_TERMS, terms[:MAX_TERMS]
    while terms:
        term = terms.pop(0)
        field, value = (term["field"] or "").lower(), term["quoted"] or term["bare"]
        field = _OTHER_NAMES.get(field, field)
        if not value or (field and term["bare"] and term[0].split()[1:] and _TERM.findall(value)[0][1]):
            raise BadSearch(f"`{term['field']}:` needs a value after the colon. {_AS_TEXT}")
        if field in TIME_FIELDS:
            times.append(_Time(field, _time(term, terms, now), bool(term["minus"])))
            continue
        timeless.append(term[0])
        if field:
            (excluded if term["minus"] else filters[field]).extend(marked(field, *_values(field, value)))
        elif phrase := tuple(tokenizer.split(value)[:MAX_WORDS_IN_TERM]):
            (excluded if term["minus"] else phrases).append(phrase)
    since, until = _period(times, to_micros(now))
    if since > until:
        start, end = (zones.spelled(moment, zone) for moment in (since, until))
        raise BadSearch(f"The period would begin on {start} and end before that, on {end}. Swap the two times.")
    groups = tuple(map(tuple, filters.values()))
    return Query(tuple(phrases), groups, tuple(excluded), since, until, zone, tuple(timeless), is_cut)


def _values(field: str, typed: str) -> list[str]:
    if field == "path":
        return [typed]
    values = [value.removesuffix(".*").casefold() for value in typed.split(",") if value] or [typed]
    if field == "verdict":
        return list(map(_verdict, values))
    return [name for value in values for name in _events(value)] if field == "event" else values


def _verdict(value: str) -> str:
    if value in _VERDICTS:
        return _VERDICTS[value]
    instead = f"For what ended so, use `event:{value}`." if f"action.{value}" in set(EventName) else _AS_TEXT
    raise BadSearch(f"`{value}` is not a verdict. Use allow, ask, approve or deny. {instead}")


def _events(value: str) -> list[str]:
    """A name, a family of names, or the second half of a name."""
    names = {*map(str, EventName), *(name.partition(".")[0] for name in EventName)}
    if found := [value] if value in names else sorted(name for name in names if name.endswith(f".{value}")):
        return found
    closest = get_close_matches(value[:MAX_TIME_CHARACTERS], names, n=1) or [EventName.ACTION_DENIED]
    raise BadSearch(f"`{value}` is not the name of an event. Try one such as `event:{closest[0]}`. {_AS_TEXT}")


def _time(term: re.Match[str], following: list[re.Match[str]], now: datetime) -> Period | Clock:
    """Takes from `following` the words that belong to the time, since few people quote `since:yesterday 14:00`."""
    more = takewhile(lambda each: each[0] == each["bare"], following[: MAX_WORDS_IN_TIME - 1] if term["bare"] else [])
    words = [term["quoted"] or term["bare"], *(each[0] for each in more)]
    for count in range(len(words), 0, -1):
        text = " ".join(words[:count])
        if len(text) <= MAX_TIME_CHARACTERS and (found := typed_times.read(text, now)):
            del following[: count - 1]
            return found
    raise BadSearch(
        f"`{term[0]}` names no time, or could mean two. Write it as in 14:00, 2pm, yesterday 9:30, 2h, monday, "
        f"1 March or 2025-03-01. {_AS_TEXT}"
    )


def _period(times: list[_Time], now: int) -> tuple[int, int]:
    """A time of day with no day takes its day from the other end of the period, or else from now."""
    since, until, is_dated = EARLIEST, LATEST, False
    for each in sorted(times, key=lambda each: (isinstance(each.value, Clock), not _is_start(each))):
        period = each.value
        if each.field == "on":
            if each.negated or not (isinstance(period, Period) and period.is_days):
                raise BadSearch("`on:` takes a day, a week or a month, and no minus. Use `since:` and `until:`.")
            since, until, is_dated = max(since, period.start), min(until, period.end), True
            continue
        if isinstance(period, Clock):
            period = _placed(period, each, since if is_dated else None, until, now)
        edge = period.end if each.field == "until" else period.start
        if _is_start(each):
            since, is_dated = max(since, edge), not period.is_ago
        else:
            until = min(until, edge)
    return since, until


def _is_start(time: _Time) -> bool:
    return (time.field == "since") != time.negated


def _placed(clock: Clock, time: _Time, since: int | None, until: int, now: int) -> Period:
    try:
        if since is not None:
            return next(each for each in clock.near(since) if each.start >= since + (not _is_start(time)))
        if _is_start(time):
            latest = min(now, until - 1)
            return [each for each in clock.near(latest) if each.start <= latest][-1]
        return clock.near(now)[1]
    except (OverflowError, IndexError, StopIteration):
        raise BadSearch("The period lies outside the calendar. Choose a nearer time.") from None
