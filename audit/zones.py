"""Converts between instants and a time zone's wall clock, also where daylight saving skips or repeats an hour."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from audit.errors import BadSearch
from audit.items import EARLIEST, LATEST, MICROSECOND, from_micros, to_micros

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?", re.IGNORECASE)
# No zone can carry an instant that is this far from either end of the calendar off it.
_MARGIN = timedelta(days=2) // MICROSECOND


def named(name: str) -> tzinfo:
    """The zone with a name such as Europe/Paris, or a fixed offset such as +05:30."""
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadSearch("There is no such time zone. Name one as in Europe/Paris, UTC or +05:30.") from None


def local(micros: int, zone: tzinfo) -> datetime:
    return from_micros(min(max(micros, EARLIEST + _MARGIN), LATEST - _MARGIN)).astimezone(zone)


def spelled(micros: int, zone: tzinfo) -> str:
    """An instant as a person reads it."""
    moment = local(micros, zone)
    seconds = f":{moment:%S}" if moment.second else ""
    return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M}{seconds} {moment:%Z}"


def first_at(wall: datetime, zone: tzinfo) -> int:
    """When the clock first shows this time or, if it skips that, a later one."""
    while not _is_shown(wall, zone):
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return to_micros(wall.replace(tzinfo=zone))


def last_before(wall: datetime, zone: tzinfo) -> int:
    """When the clock has shown an earlier time for the last time."""
    earlier = wall - MICROSECOND
    return to_micros(earlier.replace(tzinfo=zone, fold=1)) + 1 if _is_shown(earlier, zone) else first_at(wall, zone)


def _is_shown(wall: datetime, zone: tzinfo) -> bool:
    return wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) == wall
