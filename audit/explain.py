"""Says how a search was understood: its period, what of that is archived, and why it matches nothing."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from audit import keys, query, table, typed_times, zones
from audit.items import EARLIEST, LATEST, to_micros
from audit.query import Query
from audit.search import Matches

_LIKE_A_FILTER = re.compile(r"[a-zA-Z_]+[:=](?!//)\S*")
MAX_TERMS_NAMED = 3


@dataclass(frozen=True)
class Explanation:
    # Empty if the search names no time.
    period: str
    notes: list[str]


def explain(matches: Matches) -> Explanation:
    asked = matches.query
    notes = [archived(asked.since, asked.zone)]
    if asked.is_cut:
        notes.append(f"Only the first {query.MAX_TERMS} terms and {query.MAX_CHARACTERS:,} characters were used.")
    if not matches.seqs(1):
        notes += _why_nothing(asked)
    return Explanation(_period(asked), list(filter(None, notes)))


def archived(since: int, zone: tzinfo) -> str:
    """A sentence if events from that time on may have left the database."""
    for oldest in table.among([table.oldest()]):
        if oldest.seq > 1 and since < oldest.time and Matches(query.parse("event:audit.archived")).seqs(1):
            edge, folder = zones.spelled(oldest.time, zone), keys.folder() / "archive"
            return f"Events before {edge} are archived, and were not searched. They are in `{folder}`."
    return ""


def _period(asked: Query) -> str:
    since, until = (zones.spelled(moment, asked.zone) for moment in (asked.since, asked.until))
    if asked.since == EARLIEST:
        return "" if asked.until == LATEST else f"Before {until}."
    return f"Since {since}." if asked.until == LATEST else f"From {since} to {until}."


def _why_nothing(asked: Query) -> list[str]:
    now = datetime.now(UTC).astimezone(asked.zone)
    if asked.since > to_micros(now):
        return ["That period has not yet begun."]
    alone = (term for term in asked.timeless if not Matches(query.parse(term)).seqs(1))
    return [_about(term, now) for term, _ in zip(alone, range(MAX_TERMS_NAMED), strict=False)]


def _about(term: str, now: datetime) -> str:
    if _LIKE_A_FILTER.fullmatch(term) and query.parse(term).phrases:
        filters = ", ".join(f"`{field}:`" for field in query.FIELDS)
        return f"`{term}` was looked for as text, since it is no filter. The filters are {filters}."
    if len(term) <= query.MAX_TIME_CHARACTERS and typed_times.read(term, now):
        return f"`{term}` was looked for as text. To narrow by time, write `since:{term}`."
    return f"No event at any time matches `{term}`."
