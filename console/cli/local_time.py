"""This machine's time zone, in which the commands take and show times."""

import os
from datetime import datetime


def zone_name() -> str:
    """For the console, which needs the zone's rules to place a time on the other side of a change of offset."""
    # Most systems name the zone by this link, and loading tzlocal would add a fifth to the command.
    if "TZ" not in os.environ and (linked := os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2]):
        return linked
    from tzlocal import get_localzone_name

    from audit.errors import BadSearch
    from audit.zones import named

    now = datetime.now().astimezone()
    try:
        name = get_localzone_name() or ""
        if now.astimezone(named(name)).utcoffset() == now.utcoffset():
            return name
    except (BadSearch, LookupError):
        pass
    # A zone such as TZ=JST-9, or a copied /etc/localtime, has no name.
    return f"{now:%z}"


def clock(moment: str) -> str:
    try:
        return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}"
    except (OverflowError, ValueError):
        # An altered event may claim a time at the very end of the calendar.
        return moment
