"""The REST routes for listing drafts and managing their lives."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.drafts import lifecycle
from agents.drafts.models import Draft, DraftStatus
from console.web.schemas import Json, Page, page

router = Router()


class DraftOut(BaseModel):
    id: str
    seat: str
    run: str | None = Field(description="The id of the latest run that worked in it.")
    run_name: str
    status: DraftStatus
    workspace: str
    title: str
    summary: str
    submitted: datetime | None
    size: int = Field(description="In bytes, as last measured, without the dependencies that drafts share.")
    created: datetime
    closed: datetime | None = Field(description="When it landed or was discarded.")


def draft_reply(draft: Draft) -> Json:
    named = {"seat": draft.seat.name, "run": draft.run_id}
    return {name: getattr(draft, name) for name in DraftOut.model_fields if name not in named} | named


@router.get("/drafts", response=Page[DraftOut])
def list_drafts(request: HttpRequest, cursor: str = "", status: DraftStatus | None = None) -> Json:
    drafts = lifecycle.listed()
    return page(drafts.filter(status=status.value) if status else drafts, "-id", cursor, draft_reply)
