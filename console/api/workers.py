"""The REST route that reports worker processes and queue lengths."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.fields import plain
from console.web.schemas import Json
from console.workers.overview import overview

router = Router()


class WorkerOut(BaseModel):
    name: str
    pid: int
    started: datetime
    lanes: list[str]
    threads: int = Field(description="In each lane.")
    running: int


class QueueOut(BaseModel):
    lane: str
    queued: int
    running: int
    workers: int | None = Field(description="How many serve the lane. Null where the console itself does.")


class WorkersOut(BaseModel):
    database: str = Field(description="sqlite or postgresql.")
    broker: str = Field(description="embedded or redis.")
    broker_problem: str = Field(description="Empty unless Redis is out of reach.")
    workers: list[WorkerOut]
    queues: list[QueueOut]


@router.get("/workers", response=WorkersOut)
def read_workers(request: HttpRequest) -> Json:
    """The worker processes that are alive, and what waits in each lane."""
    return dict(plain(overview()))
