"""A form that shows settings saves only over the settings that it showed, so an older tab cannot put them back.

The form carries a `revision`: the digest of the stored values from which it was filled in.
"""

import functools
import hashlib
import threading
from collections.abc import Callable

import orjson
from django.http import HttpRequest, HttpResponse

from agents.errors import Conflict

View = Callable[..., HttpResponse]

STALE = "These settings were changed after this page was opened, so nothing was saved. Reload it, and try again."


def of(*values: object) -> str:
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()


def required(current: Callable[..., str]) -> Callable[[View], View]:
    """`current` takes the view's own arguments, and gives the revision of what is stored now."""

    def guard(view: View) -> View:
        # Of two tabs that save the same thing together, the second is compared with what the first saved.
        turns: dict[tuple[str, ...], threading.Lock] = {}

        @functools.wraps(view)
        def unless_stale(request: HttpRequest, **arguments: str) -> HttpResponse:
            with turns.setdefault(tuple(arguments.values()), threading.Lock()):
                if request.POST.get("revision") != current(**arguments):
                    raise Conflict("stale_form", STALE)
                reply = view(request, **arguments)
                # The form stays on the screen, and may be saved again.
                reply["Seatwarden-Revision"] = current(**arguments)
                return reply

        return unless_stale

    return guard
