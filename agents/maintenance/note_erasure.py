"""Erases a note, with its copies in working data and in transcripts. The audit never held its text."""

import orjson
from django.db.models import Q

from agents.crews.models import Message, Role
from agents.errors import Conflict
from agents.maintenance import erasure
from agents.memory import notes, tools
from agents.models import Action, Note
from agents.scripts.models import ScriptCall
from agents.states import UNFINISHED
from audit.engines.current import engine
from audit.events import EventName
from audit.transaction import transactional


def erase(note_id: str) -> None:
    _erase(note_id)
    if not engine().purge():
        raise Conflict(
            "erasure_unfinished",
            "The note is erased, but another program is reading the database, so its write-ahead log still holds a "
            "copy. Close that program and restart the console.",
        )


@transactional
def _erase(note_id: str) -> None:
    note = notes.get(note_id)
    # Its id finds the copies of earlier wordings too. Its text finds proposals that were repeated or denied.
    same_text = Q(args__contains=orjson.dumps(note.text).decode())
    calls = Action.objects.filter(seat=note.seat, tool__in=[tool.name for tool in tools.TOOLS])
    found = calls.filter(Q(id=note.id) | Q(result__contains=note.id) | same_text).values("id")
    # A script that made such a call holds the note in its source or in what it printed.
    scripts = ScriptCall.objects.filter(action_id__in=found).values("script_id")
    copies = Action.objects.filter(Q(id__in=found) | Q(id__in=scripts)).exclude(status__in=UNFINISHED)
    actions = list(copies.select_related("seat"))
    for action in actions:
        erasure.clear(action)
    # A launched program has a prefix of its own for a tool's name.
    named = Q(action_id__in=[action.id for action in actions]) | (Q(tool__contains="memory") & same_text)
    _clear_calls(note, named | Q(text__contains=note.id))
    notes.announce(note, EventName.MEMORY_ERASED, "erase a note")
    note.delete()


def _clear_calls(note: Note, which: Q) -> None:
    messages = Message.objects.filter(conversation__run__seat=note.seat)
    for call in messages.filter(which, role=Role.TOOL):
        Message.objects.filter(id=call.id).update(args={}, text=call.text and erasure.ERASED)
        # The provider's own form of the reply holds the arguments too, and a run can go on without it.
        replies = messages.filter(conversation_id=call.conversation_id, role=Role.MODEL, id__lt=call.id)
        Message.objects.filter(id=replies.order_by("-id").values("id")[:1]).update(native=None)
