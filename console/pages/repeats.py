"""A form that is sent twice is carried out once, and both requests get the same reply.

The page gives each submission a key. A refusal is not remembered, so a refused form can be sent again.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import orjson
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

KEPT_SECONDS = 120
MAX_KEPT = 64


@dataclass
class _Submission:
    received: float = field(default_factory=time.monotonic)
    turn: threading.Lock = field(default_factory=threading.Lock)
    reply: HttpResponse | None = None


_submissions: dict[bytes, _Submission] = {}
_lookup = threading.Lock()


def once(request: HttpRequest, carry_out: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    key = request.method == "POST" and (request.headers.get("Idempotency-Key") or request.POST.get("submission"))
    if not key:
        return carry_out()
    submission = _find(hashlib.sha256(orjson.dumps([key, request.path, sorted(request.POST.lists())])).digest())
    with submission.turn:
        if submission.reply is not None:
            return _copy(submission.reply)
        reply = carry_out()
        if isinstance(reply, HttpResponse):
            submission.reply = _copy(reply)
        return reply


def _find(digest: bytes) -> _Submission:
    with _lookup:
        for place, (old, submission) in enumerate(reversed(list(_submissions.items()))):
            if place >= MAX_KEPT or time.monotonic() - submission.received > KEPT_SECONDS:
                del _submissions[old]
        return _submissions.setdefault(digest, _Submission())


def _copy(reply: HttpResponse) -> HttpResponse:
    return HttpResponse(reply.content, status=reply.status_code, headers=dict(reply.headers))
