"""Lists a seat's kept logins by site, copies named sites' logins from the operator's Chrome, and forgets them.

A site is one host, with or without `www.`. No cookie's name or value is returned or recorded.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import orjson

from agents.computer import logins, options, pool
from agents.computer.machine import root_folder
from agents.errors import Invalid, NotFound
from agents.models import Seat
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes, hostnames
from vault.masterkey import MasterKey
from vault.validation import MAX_VALUE_LENGTH

MAX_RELATED = 10


def listing(seat: Seat) -> list[Json]:
    return _by_site(logins.load(seat))


def copy_from_chrome(seat: Seat, named: Sequence[str], profile: str) -> Json:
    """All of the sites or none. Their cookies replace those that the seat had of them, and it keeps logins from now."""
    from agents.computer import chrome_cookies, chrome_profiles

    sites, folder = set(map(_parsed, named)), chrome_profiles.chosen(profile)
    # What a crash leaves in that folder is removed at the next start.
    with chrome_profiles.snapshot(folder, root_folder()) as database:
        hosts = chrome_cookies.hosts(database)
        cookies = chrome_cookies.read(database, [host for host in hosts if _site_of(host) in sites])
    present = set(map(_site_of, hosts))
    if missing := sites - {_site_of(cookie["domain"]) for cookie in cookies}:
        near = _related(missing, present - sites)
        advice = f"It has some of {', '.join(near)}." if near else "Sign in there, and give Chrome 30 seconds to save."
        raise Invalid("no_cookies", f"sites: {folder} has no cookies of {', '.join(sorted(missing))}. {advice}")
    _require_room(cookies)
    key, copied = changes.writing_key(), _by_site(cookies)
    with pool.browsers_closed(seat):
        _replace(key, seat, sites, cookies, {"summary": "copy logins from Chrome", "profile": str(folder)})
    return {"profile": str(folder), "copied": copied, "related": _related(sites, present - sites)}


def forget(seat: Seat, named: str) -> None:
    site = _parsed(named)
    if all(each["site"] != site for each in listing(seat)):
        raise NotFound("no_such_login", f"The seat keeps no login of {site}. See `seatwarden computer logins`.")
    key = changes.writing_key()
    with pool.browsers_closed(seat):
        _replace(key, seat, {site}, [], {"summary": "forget a login"})


def _parsed(text: str) -> str:
    """People paste a whole address, too. Cookies know no ports."""
    authority = text.strip().split("://", 1)[-1].partition("/")[0].removeprefix(".")
    if not (found := hostnames.split(authority)):
        raise Invalid("bad_site", "sites: name each by its host, such as shop.example.com, with no wildcard.")
    return _site_of(hostnames.join(found[0]))


def _site_of(host: str) -> str:
    return host.removeprefix(".").removeprefix("www.")


def _related(sites: set[str], others: set[str]) -> list[str]:
    """The parent domains and subdomains, on which a sign-in may also depend."""
    near = {other for other in others for site in sites if other.endswith(f".{site}") or site.endswith(f".{other}")}
    return sorted(near, key=lambda other: (other.count("."), other))[:MAX_RELATED]


def _by_site(cookies: Iterable[Json]) -> list[Json]:
    counts = Counter(_site_of(cookie["domain"]) for cookie in cookies)
    return [{"site": site, "cookies": count} for site, count in sorted(counts.items())]


def _require_room(cookies: list[Json]) -> None:
    if len(orjson.dumps(cookies)) > MAX_VALUE_LENGTH:
        message = f"sites: a seat keeps {MAX_VALUE_LENGTH >> 10} KiB of cookies. Name fewer sites, or forget some."
        raise Invalid("too_many_cookies", message)


@transactional
def _replace(key: MasterKey, seat: Seat, sites: set[str], cookies: list[Json], payload: Json) -> None:
    kept = [cookie for cookie in logins.load(seat) if _site_of(cookie["domain"]) not in sites] + cookies
    _require_room(kept)
    if not logins.are_kept(seat):
        options.change(seat, keep_logins=True, apps=None)
    logins.replace(key, seat, kept)
    details = {"sites": sorted(sites), "cookies": len(cookies)}
    record(EventName.SEAT_CHANGED, actor=Actor.OPERATOR, seat=seat.name, payload=payload | details)
