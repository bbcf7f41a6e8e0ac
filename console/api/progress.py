"""The REST route that says how far the console's long tasks have got."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents import progress
from console.web.schemas import Json, Page

router = Router()


class TaskOut(BaseModel):
    text: str = Field(description="All of it in one line.")
    title: str
    workspace: str
    draft: str
    step: str
    done: int
    total: int | None = Field(description="Of the step's items, if that is known.")
    seconds: int


@router.get("/progress", response=Page[TaskOut])
def list_progress(request: HttpRequest) -> Json:
    """The drafts that are being made or landed, once that has taken half a second."""
    tasks = progress.shown()
    return {"items": [{name: getattr(task, name) for name in TaskOut.model_fields} for task in tasks], "next": None}
