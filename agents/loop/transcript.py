"""Loads a built-in run's transcript, redacted against the vault's current secrets.

It is cached, so each turn reads only the messages added since the last.
"""

import functools
import weakref
from dataclasses import replace
from itertools import takewhile

from django.db.models import Q

from agents.core import personal_data
from agents.core.lineage import Lineage
from agents.crews.models import ALWAYS_SENT, Conversation, Role
from agents.loop import tool_results
from agents.loop.engines.base import Entry
from agents.memory import notes
from agents.models import Action
from vault import store
from vault.redactor import Redactor

# Enough for the widest crew.
RUNS_REMEMBERED = 40
FEWEST_PICTURED = 2
# Each drop changes the prompt's middle, and the provider's cache is lost from there on.
DROPPED_TOGETHER = 4

_COLUMNS = ("id", "role", "text", "native", "call_id", "tool", "args", "action_id", "failed", "pictured")
_masked: weakref.WeakKeyDictionary[Entry, tuple[Redactor, Entry]] = weakref.WeakKeyDictionary()


def for_model(conversation: Conversation, line: Lineage) -> list[Entry]:
    """With the seat's notes, which are read at each turn so that no transcript keeps a copy, and masked."""
    history, masker = entries(conversation), personal_data.masker(*line.seats)
    if added := [text for text in (notes.briefing(line), masker and personal_data.EXPLANATION) if text]:
        history[0] = replace(history[0], text="\n\n".join([history[0].text, *added]))
    return [_without_personal(entry, masker) for entry in history] if masker else history


def _without_personal(entry: Entry, masker: Redactor) -> Entry:
    if entry not in _masked or _masked[entry][0] is not masker:
        text, native, args = masker.data([entry.text, entry.native, entry.args])
        _masked[entry] = masker, replace(entry, text=text, native=native, args=args)
    return _masked[entry][1]


def entries(conversation: Conversation) -> list[Entry]:
    # A new secret brings a new redactor. The reference is weak, so that no value outlives its place in the vault.
    known = _remembered(conversation.run_id, conversation.first_kept, weakref.ref(store.redactor()))
    wanted = Q(id__gte=conversation.first_kept) | Q(role__in=ALWAYS_SENT)
    new = conversation.messages.filter(wanted, id__gt=max(known, default=0)).exclude(role=Role.NOTE).order_by("id")
    # A message never changes once it has its text.
    for row in takewhile(lambda row: row["text"] is not None, new.values(*_COLUMNS)):
        known[row["id"]] = Entry(**row)
    history = list(known.values())
    return history if conversation.text_only else _with_latest_pictures(history)


@functools.lru_cache(RUNS_REMEMBERED)
def _remembered(run_id: str, first_kept: int, redactor: object) -> dict[int, Entry]:
    """What this process has read so far, by id. The caller fills it."""
    return {}


def _with_latest_pictures(history: list[Entry]) -> list[Entry]:
    pictured = [entry.action_id for entry in history if entry.pictured]
    dropped = max(0, len(pictured) - FEWEST_PICTURED) // DROPPED_TOGETHER * DROPPED_TOGETHER
    shown = Action.objects.in_bulk(pictured[dropped:])
    return [
        replace(entry, pictures=tool_results.pictures(shown[entry.action_id])) if entry.action_id in shown else entry
        for entry in history
    ]
