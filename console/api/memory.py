"""The REST routes for searching, adding, changing and erasing a seat's notes."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.core import seats
from agents.maintenance import note_erasure
from agents.memory import notes
from agents.models import Note
from console.web.schemas import Json, Page, RequestBody

router = Router()


class MemoryNoteIn(RequestBody):
    text: str = Field(min_length=1, max_length=notes.MAX_LENGTH)


class MemoryNoteOut(BaseModel):
    id: str
    seat: str
    text: str
    taint: str = Field(description="The outside content that the run which proposed it had read, if any.")
    updated: datetime


def _reply(note: Note) -> Json:
    return {name: getattr(note, name) for name in MemoryNoteOut.model_fields} | {"seat": note.seat.name}


@router.get("/seats/{name}/memory", response=Page[MemoryNoteOut])
def search_notes(request: HttpRequest, name: str, q: str = "") -> Json:
    """All that match, on one page: the best first, and then the newest."""
    return {"items": [_reply(note) for note in notes.search(seats.get(name), q)], "next": None}


@router.post("/seats/{name}/memory", response={201: MemoryNoteOut})
def add_note(request: HttpRequest, name: str, body: MemoryNoteIn) -> Status[Json]:
    return Status(201, _reply(notes.add(seats.get(name), body.text)))


@router.patch("/memory/{note_id}", response=MemoryNoteOut)
def change_note(request: HttpRequest, note_id: str, body: MemoryNoteIn) -> Json:
    """This also clears its taint."""
    return _reply(notes.change(note_id, body.text))


@router.delete("/memory/{note_id}", response={204: None})
def erase_note(request: HttpRequest, note_id: str) -> Status[None]:
    """The calls that proposed or found it lose their arguments and results too."""
    note_erasure.erase(note_id)
    return Status(204, None)
