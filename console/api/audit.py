"""The audit."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from audit import search
from console.api.shapes import PAGE_SIZE, Json, Page

router = Router()

Seq = Annotated[int, Field(ge=0, lt=2**63)]


class EventOut(BaseModel):
    seq: int
    time: str
    event: str
    actor: str
    seat: str | None
    run: str | None
    action: str | None
    tool: str | None
    verdict: str | None
    payload: Json | None = Field(description="Null once erased.")


@router.get("/audit", response=Page[EventOut])
def search_audit(request: HttpRequest, q: str = "", cursor: Query[Seq | None] = None) -> Json:
    """Newest first. Any text is a valid search."""
    found = search.search(q, before=cursor, limit=PAGE_SIZE)
    return {"items": found.items, "next": found.next and str(found.next)}
