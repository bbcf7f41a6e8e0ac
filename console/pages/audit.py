"""The audit's search page, and a file's history. The URL holds the whole search, so it can be bookmarked."""

from dataclasses import dataclass
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST
from pydantic import BaseModel

from agents.maintenance import erasure
from agents.reports import file_history
from audit import breaks, explain, histogram, query, search, stories, verify
from audit.errors import BadSearch, ChainBroken
from audit.histogram import Bar
from audit.items import EARLIEST
from audit.models import Upkeep
from console.api.audit import AcknowledgementIn, HistoryCursor, Seq, exported
from console.pages import audit_rows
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
    top: Seq | None = None
    format: Literal["jsonl", "csv"] = "jsonl"


class FileAsked(BaseModel):
    path: str = ""
    cursor: HistoryCursor = ""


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
    try:
        context = _results(asked)
    except BadSearch as refused:
        context = {"refusal": refused.message, "chain": verify.state()}
    return render(request, "audit/index.html", context | {"asked": asked})


def _results(asked: Search) -> dict[str, Any]:
    zone = timezone.get_current_timezone()
    matches = search.Matches(query.parse(asked.q, zone))
    found = stories.page([matches], before=asked.before, top=asked.top)
    chain = verify.state()
    altered = [event["seq"] for story in found.stories for event in story.events if event["altered"]]
    if altered and chain.ok:
        verify.note_altered(max(altered))
        chain = verify.state()
    bars = histogram.bars(matches) if found.stories else []
    most = max((bar.count for bar in bars), default=0)
    return {
        "found": found,
        "days": audit_rows.by_day(audit_rows.rows(found.stories, matches.query, chain.fault_seq)),
        "columns": [Column(bar, bar.count and max(LOWEST_BAR, bar.count * 100 // most)) for bar in bars],
        "explanation": explain.explain(matches),
        "chain": chain,
        "zone": str(zone),
    }


def file(request: HttpRequest) -> HttpResponse:
    asked, zone = bodies.validate(FileAsked, request.GET.dict()), timezone.get_current_timezone()
    found = file_history.of(asked.path, asked.cursor) if asked.path else file_history.History([], None)
    workspaces = sorted({change.workspace for change in found.items} - {""})
    context = {
        "days": audit_rows.by_day((audit_rows.local(change.time, zone), change) for change in found.items),
        "next": found.next,
        "workspaces": workspaces if len(workspaces) > 1 and not asked.path.startswith(("/", "~")) else [],
        "archived": explain.archived(EARLIEST, zone),
        "zone": str(zone),
    }
    return render(request, "audit/file.html", asked.model_dump() | context)


def event(request: HttpRequest, seq: int) -> HttpResponse:
    return render(request, "audit/event.html", {"step": step(search.one(seq))})


def export(request: HttpRequest) -> StreamingHttpResponse:
    asked = bodies.validate(Search, request.GET.dict())
    return exported(asked.q, asked.format, timezone.get_current_timezone())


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
    path("audit/file", file, name="audit-file"),
    path("audit/export", export, name="audit-export"),
    path("audit/verify", verify_now, name="audit-verify"),
    path("audit/acknowledge", acknowledge, name="audit-acknowledge"),
    path("audit/events/<int:seq>", event, name="audit-event"),
    path("audit/events/<int:seq>/erase", erase, name="audit-erase"),
]
