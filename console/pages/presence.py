"""Remembers when the operator last used the pages, from any browser, and so knows when they have been away.

Opening a page or sending a form counts. A tab that only keeps itself up to date does not.
"""

import functools
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, ValidationError

from agents.crews import spending
from agents.crews.limits import Amounts
from agents.crews.spending import Spend
from console.local import data_folder
from console.pages.replies import View
from vault.disk import write_durably

ABSENCE = timedelta(minutes=30)
PRECISION = timedelta(minutes=1)

_lock = threading.Lock()


class Visit(BaseModel):
    time: AwareDatetime
    # What had been spent on its day by then. Spend is kept by the day, so this tells what came later.
    spent: Amounts = {}

    def spent_since(self) -> Spend:
        now = spending.from_day(self.time.date())
        return Spend.of({name: max(0, amount - self.spent.get(name, 0)) for name, amount in now.items()})


class _Presence(BaseModel):
    last: Visit
    # The visit before an absence, until its summary is dismissed.
    left: Visit | None = None
    # Whether the dashboard has shown that summary. If not, a second absence adds to it.
    told: bool = False

    def absence(self, now: datetime) -> Visit | None:
        is_away = now - self.last.time >= ABSENCE
        return self.last if is_away and (self.told or not self.left) else self.left


def left() -> Visit | None:
    """The last visit before the absence that the dashboard should sum up."""
    presence = _read()
    return presence.absence(timezone.now()) if presence else None


def noted(view: View) -> View:
    @functools.wraps(view)
    def as_a_visit(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        _note(request)
        return view(request, **arguments)

    return as_a_visit


def _note(request: HttpRequest) -> None:
    if request.method != "POST" and request.headers.get("Sec-Fetch-Mode") != "navigate":
        return
    with _lock:
        now, before = timezone.now(), _read()
        away = before.absence(now) if before else None
        told = bool(away and before and (request.path_info == "/" or (before.told and away == before.left)))
        if not before or told != before.told or abs(now - before.last.time) >= PRECISION:
            _write(left=away, told=told)


def dismiss() -> None:
    with _lock:
        _write(left=None, told=False)


def _read() -> _Presence | None:
    with suppress(FileNotFoundError, ValidationError):
        return _Presence.model_validate_json((settings.HOME / data_folder.PRESENCE).read_bytes())
    return None


def _write(left: Visit | None, told: bool) -> None:
    now = timezone.now()
    presence = _Presence(last=Visit(time=now, spent=spending.from_day(now.date())), left=left, told=told)
    # With a full disk the operator needs the pages all the more.
    with suppress(OSError):
        write_durably(settings.HOME / data_folder.PRESENCE, presence.model_dump_json().encode())
