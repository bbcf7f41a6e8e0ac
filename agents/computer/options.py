"""Reads and changes a seat's computer options, and works out which browser and desktop tools the seat has.

That depends on the options and on what is installed on this machine.
"""

import re
from typing import Any

from agents.computer import logins, pool
from agents.computer.models import Options
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict, Invalid
from agents.models import Seat
from agents.states import Actor
from agents.tools.base import Tool
from agents.tools.browser import availability as browser
from agents.tools.browser import read_tools, write_tools
from agents.tools.computer import help
from agents.tools.computer_access import LANE
from agents.tools.screen import availability as desktop
from agents.tools.screen import tools as screen
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes

MAX_APPS = 50
BROWSER_TOOLS: tuple[Tool[Any], ...] = (*read_tools.TOOLS, *write_tools.TOOLS)
DESKTOP_TOOLS: tuple[Tool[Any], ...] = screen.TOOLS
ALL_TOOLS = (*BROWSER_TOOLS, *DESKTOP_TOOLS, help.TOOL)

_PROGRAM = re.compile(r"[\w/][\w/.+-]{0,199}", re.ASCII)


def of(seat: Seat) -> Options:
    return Options.objects.filter(seat_id=seat.id).first() or Options(seat_id=seat.id)


def absent(seat: Seat) -> tuple[Tool[Any], ...]:
    """Those of `ALL_TOOLS` that the seat does not have."""
    has_desktop = not desktop.missing() and of(seat).apps
    if browser.missing():
        return BROWSER_TOOLS if has_desktop else ALL_TOOLS
    return () if has_desktop else DESKTOP_TOOLS


def offers(seat: Seat, tool: Tool[Any]) -> bool:
    """Whether the seat has this built-in tool. Most cost no query."""
    return tool.lane != LANE or (tool in BROWSER_TOOLS and not browser.missing()) or tool not in absent(seat)


def missing_for(tool: Tool[Any]) -> tuple[str, ...]:
    """What this machine needs for one of `ALL_TOOLS`."""
    return browser.missing() if tool in BROWSER_TOOLS else desktop.missing()


def change(seat: Seat, keep_logins: bool | None, apps: list[str] | None) -> Options:
    """What is left out stays as it is."""
    if apps and (len(apps) > MAX_APPS or not all(map(_PROGRAM.fullmatch, apps))):
        raise Invalid("bad_apps", f"apps: name up to {MAX_APPS} programs, such as xterm, with no arguments.")
    if apps and desktop.missing():
        raise Conflict("no_desktop", f"This machine cannot run a desktop. {' '.join(desktop.missing())}")
    if keep_logins:
        # A vault with no key says so now, and not when there is a login to lose.
        changes.writing_key()
    if keep_logins is False and logins.are_kept(seat):
        with pool.browsers_closed(seat):
            return _change(seat, keep_logins, apps)
    return _change(seat, keep_logins, apps)


@transactional
def _change(seat: Seat, keep_logins: bool | None, apps: list[str] | None) -> Options:
    options = of(seat)
    options.keep_logins = options.keep_logins if keep_logins is None else keep_logins
    options.apps = options.apps if apps is None else sorted(set(apps))
    options.save()
    if not options.keep_logins:
        logins.forget(seat, Actor.OPERATOR)
    payload = {"summary": "change the seat's computer", "keep_logins": options.keep_logins, "apps": options.apps}
    record(EventName.SEAT_CHANGED, actor=Actor.OPERATOR, seat=seat.name, payload=payload)
    pubsub.publish(Topic.SEATS)
    # Its list of tools may have changed.
    pubsub.publish(Topic.CONNECTORS)
    return options
