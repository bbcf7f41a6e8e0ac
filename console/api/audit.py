"""The REST routes for searching, verifying and exporting the audit, and for erasure and retention."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict
from datetime import datetime, tzinfo
from typing import Annotated, Literal

from asgiref.sync import sync_to_async
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents.maintenance import erasure
from agents.reports import file_history
from audit import breaks, explain, export, histogram, query, removal, search, verify, zones
from audit.walk import Verified
from console.web.schemas import PAGE_SIZE, Json, Page, RequestBody

router = Router()

Seq = Annotated[int, Field(ge=0, lt=2**63)]
HistoryCursor = Annotated[str, Field(pattern=r"^([0-9]{1,18}-[0-9]{1,18})?$")]
EXPORTS = {"jsonl": (export.jsonl, "application/x-ndjson"), "csv": (export.csv, "text/csv; charset=utf-8")}
_FILE = {"responses": {200: {"description": "The events.", "content": {kind: {} for _, kind in EXPORTS.values()}}}}


class EventOut(BaseModel):
    seq: int
    time: datetime
    event: str | None
    actor: str | None
    seat: str | None
    run: str | None
    action: str | None
    tool: str | None
    verdict: str | None
    payload: Json | None = Field(description="Null once erased.")
    altered: bool = Field(description="It does not match its hash.")


class ChainOut(BaseModel):
    ok: bool = Field(description="No fault is open. See also `resumed`.")
    last: int
    signed: int
    checkpointed: datetime | None = Field(description="When `signed` was signed.")
    checked: datetime | None = Field(description="When the whole chain last passed.")
    fault: str
    fault_seq: int | None
    resumed: int = Field(description="The event that acknowledged a break, or 0. Nothing before it is vouched for.")
    public_key: str


class AcknowledgementIn(RequestBody):
    note: str = Field(min_length=1, max_length=2000, description="What is known of the cause.")


class Retention(RequestBody):
    days: int | None = Field(ge=1, le=removal.MAX_KEEP_DAYS, description="Null keeps every event in the database.")


@router.get("/audit", response=Page[EventOut])
def search_audit(
    request: HttpRequest,
    q: str = "",
    cursor: Query[Seq | None] = None,
    after: Query[Seq | None] = None,
    tz: str = "UTC",
) -> Json:
    """Newest first. A filter that cannot be understood is a 422 that says why. `tz`, such as Asia/Tokyo, is the zone of
    the search's days and clock times. With `after`, the events that follow that seq; `next` is then the `after` that
    continues."""
    found = search.search(q, zones.named(tz), before=cursor, after=after, limit=PAGE_SIZE)
    return {"items": found.items, "next": found.next and str(found.next)}


@router.get("/audit/explain", response=explain.Explanation)
def explain_search(request: HttpRequest, q: str = "", tz: str = "UTC") -> explain.Explanation:
    """How a search is understood: its period, whether some of that is archived, and why it matches nothing."""
    return explain.explain(search.Matches(query.parse(q, zones.named(tz))))


@router.get("/audit/history", response=Page[file_history.HistoryEntry])
def read_history(request: HttpRequest, path: str, cursor: Query[HistoryCursor | None] = None) -> Json:
    """Who changed a file or folder, or asked to, and who approved. A relative path is that name in any workspace."""
    return asdict(file_history.of(path, cursor or ""))


@router.get("/audit/histogram", response=Page[histogram.Bar])
def read_histogram(request: HttpRequest, q: str = "", tz: str = "UTC") -> Json:
    """When the matches happened, oldest first. Each bar has the search that narrows to it."""
    return {"items": histogram.histogram(q, zones.named(tz)), "next": None}


@router.get("/audit/export", openapi_extra=_FILE)
def export_audit(
    request: HttpRequest, q: str = "", format: Literal["jsonl", "csv"] = "jsonl", tz: str = "UTC"
) -> StreamingHttpResponse:
    """Oldest first. JSON Lines is signed, unless the chain is broken."""
    return exported(q, format, zones.named(tz))


def exported(q: str, format: str, zone: tzinfo) -> StreamingHttpResponse:
    chunks, content_type = EXPORTS[format]
    name = f"audit-{datetime.now(zone):%Y%m%d-%H%M%S}.{format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(one_at_a_time(chunks(q, zone)), content_type=content_type, headers=headers)


@router.get("/audit/chain", response=ChainOut)
def read_chain(request: HttpRequest) -> Json:
    """What the console's continual checks have found so far."""
    state = verify.state()
    return asdict(state) | {"ok": state.ok}


@router.post("/audit/verify", response=Verified)
def verify_chain(request: HttpRequest) -> Verified:
    """Check every event now. A broken chain is a 409 that names the first bad one."""
    return verify.verify()


@router.post("/audit/acknowledge", response=ChainOut)
def acknowledge_break(request: HttpRequest, body: AcknowledgementIn) -> Json:
    """Record a break that cannot be repaired, so that signing resumes. Verification goes on reporting it."""
    breaks.acknowledge(body.note)
    return read_chain(request)


@router.get("/audit/retention", response=Retention)
def read_retention(request: HttpRequest) -> Json:
    return {"days": removal.keep_days()}


@router.put("/audit/retention", response=Retention)
def set_retention(request: HttpRequest, body: Retention) -> Json:
    """Older events move to signed archives in the data folder."""
    removal.set_keep_days(body.days)
    return read_retention(request)


@router.get("/audit/events/{seq}", response=EventOut)
def read_event(request: HttpRequest, seq: int) -> Json:
    return search.one(seq)


@router.delete("/audit/events/{seq}/payload", response={204: None})
def erase_payload(request: HttpRequest, seq: int) -> None:
    """For a secret that slipped in. The working data of the event's action goes too, and with it the undo."""
    erasure.erase(seq)


async def one_at_a_time(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django reads a plain iterator to its end before it sends anything."""
    following = sync_to_async(lambda: next(chunks, None))
    while (chunk := await following()) is not None:
        yield chunk
