"""Parses the audit's search syntax.

Every text is a valid search: anything that is not a well-formed filter is searched for as typed.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice

from audit import tokenizer
from audit.items import EARLIEST, LATEST, to_micros

MAX_CHARACTERS = 4096
MAX_TERMS = 32
MAX_WORDS_IN_TERM = 64

Phrase = tuple[str, ...]

_TERM = re.compile(
    rf"""(?P<minus>-(?=[^\s-]))?
    (?P<body>(?:(?P<field>{"|".join(tokenizer.FIELDS)}|since|until):)?(?:"(?P<quoted>[^"]+)"(?!\S)|(?P<bare>\S+)))""",
    re.VERBOSE | re.IGNORECASE,
)
_AGO = re.compile(r"([0-9]{1,9})([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


@dataclass(frozen=True)
class Query:
    phrases: tuple[Phrase, ...] = ()
    # For each field named, the marks of which an event must have one.
    filters: tuple[tuple[str, ...], ...] = ()
    excluded: tuple[Phrase, ...] = ()
    since: int = EARLIEST
    until: int = LATEST  # Exclusive.
    # The search as typed, less its time filters.
    timeless: str = ""


def parse(text: str) -> Query:
    phrases: list[Phrase] = []
    excluded: list[Phrase] = []
    filters: dict[str, list[str]] = {}
    timeless = []
    since, until = EARLIEST, LATEST
    for term in islice(_TERM.finditer(text[:MAX_CHARACTERS]), MAX_TERMS):
        field, value, negated = (term["field"] or "").casefold(), term["quoted"] or term["bare"], bool(term["minus"])
        if field in ("since", "until") and (moment := _moment(value, end_of_day=field == "until")) is not None:
            if (field == "since") != negated:
                since = max(since, moment)
            else:
                until = min(until, moment)
            continue
        timeless.append(term[0])
        if field in tokenizer.FIELDS:
            mark = tokenizer.mark(field, value.removesuffix(".*"))
            if negated:
                excluded.append((mark,))
            else:
                filters.setdefault(field, []).append(mark)
        elif phrase := tuple(tokenizer.split(term["body"] if field else value)[:MAX_WORDS_IN_TERM]):
            (excluded if negated else phrases).append(phrase)
    if "verdict" in filters and "tool" in filters:
        filters["verdict"] = tokenizer.joined(filters["verdict"], filters.pop("tool"))
    return Query(tuple(phrases), tuple(map(tuple, filters.values())), tuple(excluded), since, until, " ".join(timeless))


def _moment(text: str, *, end_of_day: bool) -> int | None:
    now = datetime.now(UTC)
    try:
        if ago := _AGO.fullmatch(text):
            return to_micros(now - timedelta(**{_UNITS[ago[2]]: int(ago[1])}))
        if text in _DAYS_AGO:
            day = now.date() - timedelta(days=_DAYS_AGO[text])
        elif len(text) <= len("2000-01-01"):
            day = date.fromisoformat(text)
        else:
            moment = datetime.fromisoformat(text)
            return to_micros(moment.replace(tzinfo=moment.tzinfo or UTC))
        return to_micros(datetime.combine(day + timedelta(days=end_of_day), time(), UTC))
    except (OverflowError, ValueError):
        return None
