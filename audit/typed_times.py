"""Reads times as people type them: `14:00`, `2pm`, `yesterday 9:30`, `2 hours ago`, `monday`, `1 March`, ISO 8601.

What could mean two things, such as `3/4/2025`, is not read at all.
"""

import re
from calendar import monthrange
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from audit import zones
from audit.items import MICROSECOND, to_micros

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_UNITS = {
    name: timedelta(**{unit: 1})
    for unit, short in {"seconds": "s sec", "minutes": "m min", "hours": "h hr", "days": "d", "weeks": "w wk"}.items()
    for stem in (*short.split(), unit[:-1])
    for name in (stem, f"{stem}s" if len(stem) > 1 else stem)
}
_AMOUNT = re.compile(rf"([0-9]{{1,9}}(?:\.[0-9]{{1,3}})?|an? ) ?({'|'.join(_UNITS)})(?![a-z]) ?")
_AGO = re.compile(rf"(?:-|last |past )?(?:{_AMOUNT.pattern}){{1,5}}(?:ago)?")
_CLOCK = re.compile(
    r"""(?:at[ ])?(?:(?P<word>noon|midnight)|(?P<hour>[0-9]{1,2})(?=[:.h][0-9]{2}|[ ]?[ap]\.?m)
    (?:[:.h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?)?
    (?:[ ]?(?P<half>[ap])\.?m\.?)?)
    (?:[ ]?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-](?:[01]?[0-9]|2[0-3])(?::?[0-5][0-9])?))?""",
    re.VERBOSE,
)
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?", r"(?P<year>[0-9]{4})"
_NAME, _NUMBER = r"(?P<month>[a-z]{3,9})\.?", r"(?P<month>[0-9]{1,2})"
_DATES = [
    re.compile(form)
    for form in (
        rf"{_YEAR}[-/.]{_NUMBER}(?:[-/.]{_DAY})?",
        rf"{_DAY}\.{_NUMBER}\.{_YEAR}",
        rf"{_DAY}[ -]?{_NAME}(?:[ -]{_YEAR})?",
        rf"{_NAME}(?:[ -]?{_DAY})?(?:[ -]{_YEAR})?",
    )
]
_SLASHED = re.compile(r"([0-9]{1,2})/([0-9]{1,2})/([0-9]{4})")
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Period:
    """Whole days, or an instant. An instant in an hour that the clock repeats runs from the first to the second."""

    start: int
    end: int
    is_days: bool = False
    is_ago: bool = False


@dataclass(frozen=True)
class Clock:
    """A time of day with no day, which the rest of the search has to supply."""

    time: time
    zone: tzinfo

    def on(self, day: date) -> Period:
        wall = datetime.combine(day, self.time)
        return Period(zones.first_at(wall, self.zone), zones.last_before(wall, self.zone))

    def near(self, micros: int) -> list[Period]:
        """On the day before an instant, on its own day, and on the day after."""
        day = zones.local(micros, self.zone).date()
        return [self.on(day + step * _ONE_DAY) for step in (-1, 0, 1)]


def read(text: str, now: datetime) -> Period | Clock | None:
    """None if it is no time. Days and clock times are those of the zone that `now` is in."""
    assert now.tzinfo
    words = " ".join(text.casefold().replace(", ", " ").split())
    with suppress(OverflowError):
        if words == "now" or _AGO.fullmatch(words):
            spans = (_UNITS[unit] * (1 if "a" in count else float(count)) for count, unit in _AMOUNT.findall(words))
            # Subtracting from `now` itself would count on the wall clock, which is wrong across a change of offset.
            moment = to_micros(now) - sum(spans, timedelta()) // MICROSECOND
            return Period(moment, moment, is_ago=True)
        if days := _days(words, now.date()):
            start, end = (zones.first_at(datetime.combine(day, time()), now.tzinfo) for day in days)
            return Period(start, end, is_days=True)
        return _clock(words, now.tzinfo) or _day_and_clock(words, now, now.tzinfo) or _iso(words, now.tzinfo)
    return None


def _day_and_clock(words: str, now: datetime, zone: tzinfo) -> Period | None:
    for gap in re.finditer(r"[ ,@_]|(?<=[0-9])t(?=[0-9])", words):
        left, right = words[: gap.start()], words[gap.end() :]
        for day, hour in ((left, right), (right, left)):
            if (clock := _clock(hour, zone)) and (days := _days(day, now.date())) and days[1] - days[0] == _ONE_DAY:
                return clock.on(days[0])
    return None


def _iso(words: str, zone: tzinfo) -> Period | None:
    """ISO 8601's rarer spellings, such as 20250301T1430."""
    if "t" in words:
        with suppress(ValueError):
            moment = datetime.fromisoformat(words.upper())
            return Clock(moment.time(), moment.tzinfo or zone).on(moment.date())
    return None


def _clock(words: str, zone: tzinfo) -> Clock | None:
    if not (found := _CLOCK.fullmatch(words)):
        return None
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"] and not 1 <= hour <= 12:
        return None
    if found["half"] or found["word"]:
        hour = hour % 12 + 12 * (found["half"] == "p" or found["word"] == "noon")
    if (hour, minute, second) == (24, 0, 0):
        return Clock(time.max, zones.named(found["zone"]) if found["zone"] else zone)
    with suppress(ValueError):
        shown = time(hour, minute, second, int((found["fraction"] or "").ljust(6, "0")[:6]))
        return Clock(shown, zones.named(found["zone"]) if found["zone"] else zone)
    return None


def _days(words: str, today: date) -> tuple[date, date] | None:
    """The first day that the words name, and the one after the last."""
    monday, first = today - today.weekday() * _ONE_DAY, today.replace(day=1)
    relative = {
        "today": (today, today + _ONE_DAY),
        "yesterday": (today - _ONE_DAY, today),
        "tomorrow": (today + _ONE_DAY, today + 2 * _ONE_DAY),
        "this week": (monday, monday + 7 * _ONE_DAY),
        "last week": (monday - 7 * _ONE_DAY, monday),
        "this month": _month(first),
        "last month": _month((first - _ONE_DAY).replace(day=1)),
    }
    if days := relative.get(words.replace("-", " ")):
        return days
    if weekday := _place(words.removeprefix("last "), _WEEKDAYS):
        back = (today.isoweekday() - weekday) % 7 or 7 * words.startswith("last ")
        return today - back * _ONE_DAY, today - (back - 1) * _ONE_DAY
    with suppress(ValueError):
        return _dated(words, today)
    return None


def _dated(words: str, today: date) -> tuple[date, date]:
    if slashed := _SLASHED.fullmatch(words):
        month, number = sorted((int(slashed[1]), int(slashed[2])))
        if month == number or number > len(_MONTHS):
            words = f"{slashed[3]}-{month}-{number}"
    lead, _, rest = words.partition(" ")
    words = rest if _place(lead, _WEEKDAYS) else words
    if not (found := next(filter(None, (form.fullmatch(words) for form in _DATES)), None)):
        day = date.fromisoformat(words.upper())
        return day, day + _ONE_DAY
    month = int(found["month"]) if found["month"].isdigit() else _place(found["month"], _MONTHS)
    number = int(found["day"] or 1)
    day = date(int(found["year"] or today.year - ((month, number) > (today.month, today.day))), month, number)
    return (day, day + _ONE_DAY) if found["day"] else _month(day)


def _month(first: date) -> tuple[date, date]:
    return first, first + monthrange(first.year, first.month)[1] * _ONE_DAY


def _place(word: str, names: tuple[str, ...]) -> int:
    """Which of the names the word is or abbreviates, counting from 1, or 0."""
    return next((place for place, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word)), 0)
