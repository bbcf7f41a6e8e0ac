"""The `memory.propose` and `memory.search` tools, which a seat has only while its memory is on.

A proposal always needs the operator's approval, and no rule, grant or preset can replace that.
"""

from typing import Any

from pydantic import Field

from agents.core import lineage, runs
from agents.errors import Conflict, Failed, Refused
from agents.memory import notes
from agents.models import Action, Run, Seat
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview
from agents.tools.web.untrusted import flag_instructions

MAX_RESULTS = 20
ALWAYS_ASK = "A note reaches the seat's later runs, so the operator is always asked."


class ProposeArguments(Arguments):
    text: str = Field(min_length=1, max_length=notes.MAX_LENGTH, description="One fact, clear without this run.")


class SearchArguments(Arguments):
    query: str = Field("", max_length=notes.MAX_QUERY_LENGTH, description="A few words. With none, the newest notes.")
    offset: int = Field(0, ge=0, le=notes.MAX_NOTES, description="Pass `next` to continue.")


class Propose(Tool[ProposeArguments]):
    name = "memory.propose"
    description = "Ask the operator to keep a note for this seat's later runs, such as a convention or a decision."
    arguments = ProposeArguments
    always_writes = additive = True
    open_world = False

    def resolve(self, args: ProposeArguments, context: Context) -> Resolution:
        run, text = _own_run(context), notes.cleaned(args.text)
        warnings = [f"This reads as a hidden order: {passage}" for passage in flag_instructions(text)]
        if run.taint:
            warnings.insert(
                0, f"This run is tainted: it took in outside content from {run.taint}, which may be speaking here."
            )
        full = notes.full()
        return Resolution(
            (Touch(self.name, Kind.TOOL, self.name, Effect.CHANGE, always_ask=ALWAYS_ASK),),
            # The summary goes into the audit, which outlives an erased note.
            Preview("remember a note", tuple(warnings), passages=(Passage("Note", text),)),
            record={"characters": len(text)},
            failure=Failed(full.code, full.message) if notes.is_full(run.seat) else None,
        )

    def act(self, args: ProposeArguments, resolution: Resolution, context: Context) -> Outcome:
        # The taint is the card's: what the run read afterwards had no part in the note.
        taint = Action.objects.values_list("taint", flat=True).get(id=context.action)
        try:
            note = notes.add(_own_run(context).seat, context.redactor.text(args.text), context.action, taint)
        except Conflict as problem:
            raise Failed(problem.code, problem.message) from None
        return Outcome({"id": note.id}, {"note_id": note.id})


class Search(Tool[SearchArguments]):
    name = "memory.search"
    description = "Search the notes that the operator kept from this seat's earlier runs. Look before you start a task."
    arguments = SearchArguments
    read_only = True
    open_world = False

    def resolve(self, args: SearchArguments, context: Context) -> Resolution:
        _own_run(context)
        return Resolution((Touch(self.name, Kind.TOOL, self.name, Effect.READ),), Preview("search its notes"))

    def act(self, args: SearchArguments, resolution: Resolution, context: Context) -> Outcome:
        found, end = notes.search(_own_run(context).seat, args.query), args.offset + MAX_RESULTS
        shown, more = found[args.offset : end], len(found) > end
        items = [{"id": note.id, "text": note.text, "tainted": bool(note.taint)} for note in shown]
        result: dict[str, Any] = {"items": items, "truncated": more, "next": end if more else None}
        source = next((note.taint for note in shown if note.taint), "")
        result |= {"untrusted": True} if source else {}
        return Outcome(result, {"note_ids": [note.id for note in shown]}, source)


TOOLS: tuple[Tool[Any], ...] = (Propose(), Search())


def _own_run(context: Context) -> Run:
    # A trial of policy has a run that is not stored.
    stored = Run.objects.filter(id=context.run).exists()
    run = runs.get(context.run) if stored else Run(seat=Seat.objects.get(name=context.seat))
    if len(lineage.of(run).seats) > 1:
        raise Refused("other_seat", "Another seat delegated this run, and notes stay with their seat. Go on without.")
    return run
