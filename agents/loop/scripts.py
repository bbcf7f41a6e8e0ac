"""The task that advances a script of `code.run` by one call.

    run to the next call - put it to the gate - [wait, with no thread] - give the script its outcome - run on ...

Each call is an action of its own in the script's run, so policy, taint, redaction and budgets hold for it as for any.
"""

import logging
import time
from functools import partial

import orjson

from agents import ids
from agents.core import actions, lineage, personal_data, principal, pubsub, result_text
from agents.core.lineage import Lineage
from agents.core.principal import Principal
from agents.core.pubsub import Topic
from agents.crews import budgets, conversations
from agents.crews.limits import Measure
from agents.errors import Invalid, Problem, TooMany
from agents.gate import admission, evaluation, nested, registry
from agents.loop import steps, tool_calls, tool_results, turns
from agents.models import Action, Seat
from agents.scripts import calls, live
from agents.scripts.live import Script
from agents.scripts.models import ScriptCall
from agents.scripts.tool import MAX_CALLS, TOOL
from agents.states import Status
from agents.tools.base import Json
from audit.transaction import transactional

logger = logging.getLogger(__name__)

_RAISED: dict[str, type[Exception]] = {"unknown_tool": NameError, "bad_arguments": ValueError}
_REFUSALS = (Status.DENIED, Status.EXPIRED, Status.CANCELLED)


def advance(action_id: str) -> None:
    if (script := live.find(action_id)) is None:
        return
    with script.stepping:
        try:
            while live.find(action_id) and _step(script):
                pass
        except Exception:
            # The sweep ends it, as it ends one that a crash has left behind.
            logger.exception("Script %s broke off", action_id)
            live.forget(script)


def _step(script: Script) -> bool:
    """Whether there may be more to do at once."""
    action, current = principal.of_action(script.id)
    line = lineage.of(current.run)
    if problem := _reason_to_stop(script, action, line):
        if calls.cut_off(action, problem, script):
            live.forget(script)
        return False
    call = actions.get(script.awaited) if script.awaited else None
    if (call and not call.finished) or _held_back(current, line):
        return False
    if script.wanted:
        return _submit(script, action, current, line, *script.wanted)
    _run(script, action, line, _collect(script, line, call) if call else {})
    return True


def _reason_to_stop(script: Script, action: Action, line: Lineage) -> Problem | None:
    if action.stop_asked:
        return Problem("cancelled", "The operator stopped the script.")
    if not all(seat.code_mode for seat in line.seats):
        return Problem("switched_off", "The operator switched code mode off, which stopped the script.")
    if script.wanted and script.calls >= MAX_CALLS:
        return Problem("too_many_calls", f"A script may make {MAX_CALLS} calls. Split the job.")
    return None


def _held_back(current: Principal, line: Lineage) -> bool:
    """A paused script waits. If its calls were denied instead, it might carry on without them."""
    if current.barred or line.barred:
        return True
    return current.run.built_in and bool((held := conversations.get(current.run.id)).paused or held.card)


def _run(script: Script, action: Action, line: Lineage, answer: Json | Exception) -> None:
    from agents.scripts import interpreter

    script.wanted, script.awaited, began = None, "", time.monotonic()
    ended = interpreter.step(script, answer, partial(_is_tool, action.seat))
    if action.run.built_in:
        _charge_seconds(line, time.monotonic() - began)
    if ended:
        calls.finish(action, script, ended.value, ended.traceback)
        live.forget(script)


def _submit(script: Script, action: Action, current: Principal, line: Lineage, name: str, args: Json) -> bool:
    link = _reserve(action, current, line)
    if isinstance(link, steps.RequestBudget):
        turns.request_budget(link)
        return False
    script.calls += 1
    try:
        if tool_calls.parsed(orjson.dumps(args).decode()) is None:
            raise Invalid("bad_arguments", "The arguments hold a NUL character, or are nested too deeply.")
        request = nested.new_action(current, script.id, _tool_name(current.seat, name), args, link.action_id)
        call = admission.enter(evaluation.evaluate(request, current))
    except (Invalid, TooMany) as mistake:
        _run(script, action, line, _RAISED.get(mistake.code, RuntimeError)(mistake.message))
        return True
    if call.pending:
        script.rest()
        pubsub.publish(Topic.OUTPUT, action, f"Waiting for the operator to approve: {call.summary}\n")
    script.wanted, script.awaited = None, call.id
    return True


@transactional
def _reserve(action: Action, current: Principal, line: Lineage) -> ScriptCall | steps.RequestBudget:
    """The gate itself counts the actions of outside agents."""
    if current.run.built_in and (shortfall := budgets.charge_action(line)):
        return steps.RequestBudget(conversations.get(current.run.id), line, shortfall)
    return ScriptCall.objects.create(script=action, action_id=ids.new())


def _collect(script: Script, line: Lineage, call: Action) -> Json | Exception:
    """What a finished call returns or raises in the script."""
    if call.awaited:
        actions.mark_delivered(call)
    if line.runs[0].built_in and not call.expires:
        _charge_seconds(line, (call.updated - call.created).total_seconds())
    said = [*result_text.remarks(call), result_text.feedback(call)]
    if call.error and call.approval and call.approval["decision"] == "deny":
        said.append(call.error["message"])
    script.notes += [f"On call {script.calls}, of {call.tool}: {words}" for words in said if words]
    if call.status == Status.SUCCEEDED:
        # Masked now, since what the script picks out and prints may have lost its label.
        masker = personal_data.masker(*line.seats)
        return masker.data(call.result or {}) if masker else call.result or {}
    kind = PermissionError if call.status in _REFUSALS else RuntimeError
    return kind(result_text.unmarked(tool_results.words(call), call))


@transactional
def _charge_seconds(line: Lineage, seconds: float) -> None:
    budgets.charge(budgets.accounts(line), line.seats[0], {Measure.SECONDS.value: seconds})


def _tool_name(seat: Seat, name: str) -> str:
    tool = registry.find(seat, name) if "." in name else registry.find_by_alias(seat, name)
    if tool is TOOL:
        raise Invalid("nested_script", "A script cannot start another. Define a function instead.")
    return tool.name


def _is_tool(seat: Seat, name: str) -> bool:
    return any(registry.alias(tool) == name for tool in registry.tools(seat))
