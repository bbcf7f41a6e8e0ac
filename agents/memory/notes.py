"""Stores, changes and searches a seat's notes. The audit records a note's id and length, and never its text."""

import re
import unicodedata

from django.utils import timezone

from agents import ids
from agents.core import pubsub
from agents.core.lineage import Lineage
from agents.core.pubsub import Topic
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Note, Seat
from agents.states import Actor
from agents.tools.web.untrusted import strip_invisible
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

MAX_NOTES = 500
MAX_LENGTH = 2000
MAX_QUERY_LENGTH = 200
MAX_BRIEFING_LENGTH = 6000

_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_BRIEFING = "# Memory\nThe operator approved these notes from earlier runs. memory_search finds any others."


def get(note_id: str) -> Note:
    note = Note.objects.select_related("seat").filter(id=note_id).first()
    if note is None:
        raise NotFound("no_such_note", "There is no such note. See `seatwarden memory list SEAT`.")
    return note


def search(seat: Seat, query: str = "") -> list[Note]:
    """The notes that hold any of the words: those with the most first, and then the newest. With no words, all."""
    if len(query) > MAX_QUERY_LENGTH:
        raise Invalid("bad_query", f"q: use at most {MAX_QUERY_LENGTH} characters.")
    found = list(Note.objects.filter(seat=seat).select_related("seat").order_by("-id"))
    if not query.strip():
        return found
    words = set(re.findall(r"\w+", _folded(query))) or {query.strip()}
    scores = {note.id: sum(map(_folded(note.text).__contains__, words)) for note in found}
    return sorted((note for note in found if scores[note.id]), key=lambda note: -scores[note.id])


def briefing(line: Lineage) -> str:
    """The newest notes, for a built-in run's prompt. A tainted one is left out, or it would taint every run."""
    seat, *others = line.seats
    if others or not seat.memory:
        return ""
    lines, room = [_BRIEFING], MAX_BRIEFING_LENGTH
    for note in Note.objects.filter(seat=seat, taint="").order_by("-id").iterator():
        if (room := room - len(note.text)) < 0:
            break
        lines.append(f"- {note.text}")
    return "\n".join(lines)


def cleaned(text: str) -> str:
    """The text as it is kept: with nothing in it that a reader could not see."""
    text = strip_invisible(text.replace("\r\n", "\n")).strip()
    if not 0 < len(text) <= MAX_LENGTH:
        raise Invalid("bad_note", f"text: write from 1 to {MAX_LENGTH:,} characters.")
    if store.sealed():
        raise Conflict("sealed", "The vault is sealed, so a note cannot be redacted. Run `seatwarden secret unlock`.")
    return store.redactor().text(text)


def is_full(seat: Seat) -> bool:
    return Note.objects.filter(seat=seat).count() >= MAX_NOTES


def full() -> Conflict:
    return Conflict("memory_full", f"The seat has {MAX_NOTES} notes, which is the most. The operator can erase some.")


@transactional
def add(seat: Seat, text: str, action_id: str = "", taint: str = "") -> Note:
    if not seat.memory:
        raise Conflict("memory_off", f"The seat's memory is off. Run `seatwarden memory on {seat.name}` first.")
    if is_full(seat):
        raise full()
    note = Note.objects.create(id=action_id or ids.new(), seat=seat, text=cleaned(text), taint=taint)
    announce(note, EventName.MEMORY_ADDED, "remember a note", Actor.SEAT if action_id else Actor.OPERATOR)
    return note


@transactional
def change(note_id: str, text: str) -> Note:
    """The words are then the operator's own, so the note is no longer tainted."""
    note = get(note_id)
    note.text, note.taint, note.updated = cleaned(text), "", timezone.now()
    note.save()
    announce(note, EventName.MEMORY_CHANGED, "change a note")
    return note


def announce(note: Note, event: EventName, summary: str, actor: Actor = Actor.OPERATOR) -> None:
    payload = {"summary": summary, "note_id": note.id, "characters": len(note.text)}
    record(event, actor=actor, seat=note.seat.name, payload=payload)
    pubsub.publish(Topic.SEATS)


def _folded(text: str) -> str:
    """Without case or accents."""
    text = unicodedata.normalize("NFKD", text.casefold())
    return _NOT_ASCII.sub(lambda found: "" if unicodedata.combining(found[0]) else found[0], text)
