"""The audit search page. The URL holds the whole search, so it can be bookmarked and shared."""

from dataclasses import dataclass
from typing import Literal

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST
from pydantic import BaseModel

from agents.maintenance import erasure
from audit import breaks, histogram, search, verify
from audit.errors import ChainBroken
from audit.histogram import Bar
from audit.models import Upkeep
from console.api.audit import AcknowledgementIn, Seq, export_audit
from console.pages.event_text import step
from console.pages.frame import Banner, Nav
from console.pages.replies import done
from console.web import bodies

NAV = Nav("Audit", "audit", "u")
# In percent of the chart, so that one event beside thousands still shows.
LOWEST_BAR = 4


class Search(BaseModel):
    q: str = ""
    before: Seq | None = None
    format: Literal["jsonl", "csv"] = "jsonl"


@dataclass(frozen=True)
class Column:
    bar: Bar
    height: int


def banners() -> list[Banner]:
    if Upkeep.objects.exclude(fault="").exists():
        return [
            Banner("The audit does not verify, so new events are not being signed.", "bad", "audit", "Look into it")
        ]
    return []


def index(request: HttpRequest) -> HttpResponse:
    asked = bodies.validate(Search, request.GET.dict())
    found = search.search(asked.q, before=asked.before)
    bars = histogram.histogram(asked.q) if found.items else []
    most = max((bar.count for bar in bars), default=0)
    columns = [Column(bar, bar.count and max(LOWEST_BAR, bar.count * 100 // most)) for bar in bars]
    context = {"asked": asked, "found": found, "columns": columns, "chain": verify.state()}
    return render(request, "audit/index.html", context)


def event(request: HttpRequest, seq: int) -> HttpResponse:
    return render(request, "audit/event.html", {"step": step(search.one(seq))})


def export(request: HttpRequest) -> StreamingHttpResponse:
    asked = bodies.validate(Search, request.GET.dict())
    return export_audit(request, asked.q, asked.format)


@require_POST
def verify_now(request: HttpRequest) -> HttpResponse:
    try:
        verified = verify.verify()
    except ChainBroken as broken:
        # Not an error of the request: the page must be read again, to show the fault.
        return done(broken.cause)
    since = " since the break that you acknowledged" if verified.resumed else ""
    return done(f"The chain holds{since}: events {verified.first:,} to {verified.last:,}.")


@require_POST
def acknowledge(request: HttpRequest) -> HttpResponse:
    seq = breaks.acknowledge(bodies.validate(AcknowledgementIn, request.POST.dict()).note)
    return done(f"The chain is signed again from event {seq:,}.")


@require_POST
def erase(request: HttpRequest, seq: int) -> HttpResponse:
    erasure.erase(seq)
    return done("The payload is erased. Search for the text again, since other events may hold it.")


urlpatterns = [
    path("audit", index, name="audit"),
    path("audit/export", export, name="audit-export"),
    path("audit/verify", verify_now, name="audit-verify"),
    path("audit/acknowledge", acknowledge, name="audit-acknowledge"),
    path("audit/events/<int:seq>", event, name="audit-event"),
    path("audit/events/<int:seq>/erase", erase, name="audit-erase"),
]
