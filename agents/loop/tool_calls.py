"""Stores the tool calls in a model's reply, and records their results in the transcript.

The calls go to the gate one at a time, in the order in which the model wrote them.
"""

import functools
from collections.abc import Iterable

import orjson

from agents.connectors.tool import ConnectorTool
from agents.core import actions, fast_queries, result_text, runs
from agents.core.lineage import Lineage
from agents.crews import budgets, conversations, states
from agents.crews.limits import Measure
from agents.crews.models import Conversation, Message, Role
from agents.crews.tools import catalog, delegate
from agents.errors import NotFound
from agents.gate import evaluation, registry, visible_tools
from agents.loop import drafts, resources, tool_results
from agents.loop.engines.base import ToolCall
from agents.models import Action, Seat
from agents.scripts import live as scripts
from agents.tools.base import Json
from agents.tools.web.untrusted import strip_invisible
from vault import store

MAX_DEPTH = 64
MALFORMED = "The arguments are not one JSON object without NULs, so nothing was done. If they were cut, write less."
DROPPED = "The run was stopped, and there is no record that this call was carried out."


# A schema takes a millisecond to derive, and a built-in tool's never changes.
_built_in_definition = functools.cache(registry.definition)


def add(conversation: Conversation, calls: Iterable[ToolCall]) -> None:
    redactor = store.redactor()
    for call in calls:
        args = parsed(call.args)
        shown = {
            "tool": redactor.text(strip_invisible(call.tool)),
            "args": redactor.data(call.args if args is None else args),
        }
        exact = args if call.answer is None else None
        conversations.add(
            conversation.run_id, Role.TOOL, call.answer, call_id=strip_invisible(call.id), exact_args=exact, **shown
        )


def unanswered(conversation: Conversation) -> list[Message]:
    return list(Message.objects.filter(conversation_id=conversation.run_id, text=None).order_by("id"))


def action_of(call: Message) -> Action | None:
    try:
        return actions.get(call.action_id) if call.action_id else None
    except NotFound:
        return None


def collect(conversation: Conversation, line: Lineage, call: Message, action: Action) -> bool:
    """Give a call the outcome of its finished action. False while the children that it started are still at work."""
    if action.awaited:
        actions.mark_delivered(action)
    if action.tool == delegate.TOOL.name and (children := conversations.started_by(action)):
        if not all(child.run.ended for child in children):
            return False
        # In the same commit as their words, as with any outside content.
        for child in children:
            if child.run.taint:
                runs.taint(conversation.run, child.run.taint)
        answer(
            conversation,
            call,
            "\n\n".join([*(_report(child, action) for child in children), *result_text.remarks(action)]),
            failed=False,
        )
        return True
    # The time of one that the operator was asked about is mostly theirs. A script's was charged call by call.
    if not action.expires and action.lane != scripts.LANE:
        seconds = (action.updated - action.created).total_seconds()
        budgets.charge(budgets.accounts(line), action.seat, {Measure.SECONDS.value: seconds})
    exited_badly = bool(action.result and action.result.get("exit_code"))
    answer(conversation, call, tool_results.words(action), result_text.went_wrong(action), fruitless=exited_badly)
    if tool_results.pictures(action):
        fast_queries.update(Message, {"id": call.id}, {"pictured": True})
    return True


def answer(conversation: Conversation, call: Message, text: str, failed: bool = True, fruitless: bool = False) -> None:
    fast_queries.update(
        Message, {"id": call.id}, {"text": store.redactor().text(text), "failed": failed, "exact_args": None}
    )
    failing = evaluation.digest_of(call.tool, call.args) if failed or fruitless else ""
    repeats = conversation.repeats + 1 if failing == conversation.failing else 1
    conversations.change(conversation, failing=failing, repeats=repeats if failing else 0)


def offered(line: Lineage) -> tuple[Json, ...]:
    """The tools that every seat of the lineage has, and those that only a built-in run can use."""
    own, *above = ([*visible_tools.offered(seat), *catalog.FOR_MODELS] for seat in line.seats)
    shared = set.intersection(*({tool.name for tool in tools} for tools in (own, *above)))
    usable = [tool for tool in own if tool.name in shared]
    built_in = [_built_in_definition(tool) for tool in usable if not isinstance(tool, ConnectorTool)]
    upstream = [registry.definition(tool) for tool in usable if isinstance(tool, ConnectorTool)]
    # Where not all can be listed, connectors' tools give way first.
    return (*built_in, *resources.offered(line), *upstream)


def for_gate(seat: Seat, alias: str, args: Json) -> tuple[str, Json]:
    """The gate's name for the tool that a model calls by this one, and its arguments."""
    if alias == resources.TOOL:
        return resources.read_of(seat, args["uri"])
    own = (tool for tool in catalog.FOR_MODELS if registry.alias(tool) == alias)
    return (next(own, None) or registry.find_by_alias(seat, alias)).name, args


def parsed(args: str) -> object:
    try:
        value = orjson.loads(args)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) and _is_sound(value, MAX_DEPTH) else None


def _is_sound(value: object, depth: int) -> bool:
    """Whether REST would have let it in."""
    if isinstance(value, str):
        return "\0" not in value
    inner = (*value, *value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_is_sound(each, depth - 1) for each in inner)


def _report(child: Conversation, action: Action) -> str:
    ending = states.ending(child)
    said = child.error["message"] if child.error else child.output or ""
    heading = f"The child {child.run_id} on the seat {child.run.seat.name} {ending}."
    said = "\n".join(filter(None, (said, drafts.report(child))))
    return f"{heading}\n{result_text.outside(said, action) if child.run.taint else said}".rstrip()
