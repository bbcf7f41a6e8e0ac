"""A run's history as a prompt that fits its model. Whole turns go, oldest first; the operator's words never do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import orjson
from django.db.models import Q

from agents.crews.engines.base import Entry, Prompt
from agents.crews.models import Conversation, Role
from agents.errors import Failed
from agents.tools.base import Json

# Few enough that an estimate errs on the high side for code and for most scripts.
BYTES_PER_TOKEN = 3
MOST_OUTPUT_TOKENS = 16_000
TRIMMED = "\n\nYour earliest steps in this run have been left out to save room. Look again at anything you need."
CUT = "\n[{count:,} characters are left out here, to fit. Ask for less at a time.]\n"

_ALWAYS_KEPT = (Role.INSTRUCTIONS, Role.OPERATOR)


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    tokens: int
    first_kept: int


def entries(conversation: Conversation) -> list[Entry]:
    wanted = Q(id__gte=conversation.first_kept) | Q(role__in=_ALWAYS_KEPT)
    messages = conversation.messages.filter(wanted).exclude(role=Role.NOTE).order_by("id")
    return [Entry(*row) for row in messages.values_list(*Entry.__dataclass_fields__)]


def fit(history: Sequence[Entry], tools: tuple[Json, ...], window: int, first_kept: int) -> Fitted:
    """`history` begins with the instructions."""
    output = min(MOST_OUTPUT_TOKENS, window // 4)
    fixed = tokens_in(tools) + tokens_in(TRIMMED) + sum(_size(entry) for entry in history if entry.role in _ALWAYS_KEPT)
    room = window - output - fixed
    if room <= 0:
        raise Failed(
            "context_full",
            "The instructions, tools and task leave the model no room. Shorten them, or use a larger model.",
        )
    history = [_cut(entry, room // 3 * BYTES_PER_TOKEN) for entry in history]
    sizes = {entry.id: _size(entry) for entry in history if entry.role not in _ALWAYS_KEPT}
    if sum(sizes.values()) > room:
        # More goes than must, so that the prompt's start stays the same for a while and the provider's cache holds.
        first_kept = _start_of_last(room // 2, history, sizes)
    instructions, *kept = (entry for entry in history if entry.id >= first_kept or entry.role in _ALWAYS_KEPT)
    prompt = Prompt(instructions.text + (TRIMMED if first_kept else ""), tuple(kept), tools, output)
    return Fitted(prompt, fixed + sum(sizes.get(entry.id, 0) for entry in kept), first_kept)


def tokens_in(value: object) -> int:
    return len(orjson.dumps(value)) // BYTES_PER_TOKEN + 1


def _size(entry: Entry) -> int:
    return tokens_in((entry.text, entry.tool, entry.call_id, entry.args))


def _cut(entry: Entry, most: int) -> Entry:
    """Both ends of a long result stay, since a command's verdict and the marker of outside content come last."""
    if entry.role != Role.TOOL or len(entry.text) <= most:
        return entry
    half = most // 2 + 1
    return replace(entry, text=entry.text[:half] + CUT.format(count=len(entry.text) - 2 * half) + entry.text[-half:])


def _start_of_last(room: int, history: Sequence[Entry], sizes: dict[int, int]) -> int:
    """Where the last turns that fit begin. The very last is kept whatever its size."""
    start = 0
    for entry in reversed(history):
        room -= sizes.get(entry.id, 0)
        if entry.role == Role.MODEL:
            if room < 0 and start:
                break
            start = entry.id
    return start
