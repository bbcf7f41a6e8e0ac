"""Trims a run's transcript so that the prompt fits the model's context window.

Long tool results are shortened, and whole turns are dropped, oldest first. The instructions and the operator's messages
are never dropped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from agents.crews.models import ALWAYS_SENT, Role
from agents.crews.usage import BYTES_PER_TOKEN, MAX_OUTPUT_TOKENS, tokens_in
from agents.errors import Failed
from agents.loop.engines.base import Entry, Prompt
from agents.loop.tool_offer import Offer

TRIMMED = "\n\nYour earliest steps in this run have been left out to save room. Look again at anything you need."
CUT = "\n[{count:,} characters are left out here, to fit. Ask for less at a time.]\n"


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    tokens: int
    first_kept: int


def fit(history: Sequence[Entry], offer: Offer, window: int, first_kept: int) -> Fitted:
    """`history` begins with the instructions."""
    output = min(MAX_OUTPUT_TOKENS, window // 4)
    fixed = offer.tokens + tokens_in(TRIMMED) + sum(entry.tokens for entry in history if entry.role in ALWAYS_SENT)
    room = window - output - fixed
    if room <= 0:
        raise Failed(
            "context_full",
            "The instructions, tools and task leave the model no room. "
            f"Shorten them, or use a model with a window larger than {window:,} tokens.",
        )
    history = list(_with_results_cut(history, room))
    sizes = {entry.id: entry.tokens for entry in history if entry.role not in ALWAYS_SENT}
    if sum(sizes.values()) > room:
        # More goes than must, so that the prompt's start stays the same for a while and the provider's cache holds.
        first_kept = _start_of_last(room // 2, history, sizes)
    instructions, *kept = (entry for entry in history if entry.id >= first_kept or entry.role in ALWAYS_SENT)
    prompt = Prompt(instructions.text + (TRIMMED if first_kept else ""), tuple(kept), offer.tools, output)
    return Fitted(prompt, fixed + sum(sizes.get(entry.id, 0) for entry in kept), first_kept)


def _with_results_cut(history: Sequence[Entry], room: int) -> Iterator[Entry]:
    """One result gets at most a third of the room, and all those of a turn two thirds."""
    for role, group in groupby(history, attrgetter("role")):
        together = list(group)
        share = 2 * room // (3 * max(2, len(together)))
        for entry in together:
            yield _cut(entry, share * BYTES_PER_TOKEN) if role == Role.TOOL and entry.tokens > share else entry


def _cut(entry: Entry, most_bytes: int) -> Entry:
    """Both ends of a long result stay, since a command's verdict and the marker of outside content come last."""
    data, half = entry.text.encode(), most_bytes // 2 + 1
    if len(data) <= 2 * half:
        return entry
    start, end = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return replace(entry, text=start + CUT.format(count=len(entry.text) - len(start) - len(end)) + end)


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
