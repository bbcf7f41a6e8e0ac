"""Finds a script's calls, and ends a script with an account of them."""

from typing import Any

from agents.core import actions, lifecycle, workspace_secrets
from agents.errors import Problem
from agents.models import Action
from agents.policy.touches import Effect
from agents.scripts.live import Script
from agents.scripts.models import ScriptCall
from agents.scripts.tool import MAX_OUTPUT_LENGTH, TOOL
from agents.states import Actor, Status
from audit.transaction import transactional

STANDS = "The calls that it made stand, so do not repeat them."
LOST = Problem("interrupted", "The console stopped or broke off before the script ended, and it will not go on.")


def of(script: Action) -> list[Action]:
    """In the order in which they were made. Any other action has none, and costs no query."""
    if script.tool != TOOL.name:
        return []
    made = list(ScriptCall.objects.filter(script=script).order_by("id").values_list("action_id", flat=True))
    found = Action.objects.defer("args", "exact_args", "result").in_bulk(made)
    return [found[action_id] for action_id in made if action_id in found]


def entry(call: Action) -> dict[str, str]:
    return {"id": call.id, "tool": call.tool, "summary": call.summary, "status": call.status}


def script_of(call: Action) -> str | None:
    return ScriptCall.objects.filter(action_id=call.id).values_list("script_id", flat=True).first()


@transactional
def finish(action: Action, script: Script, value: Any, traceback: str) -> None:
    """Record that the script ran to its end, or to an error of its own."""
    made = of(action)
    if traceback:
        error = {"code": "script_error", "message": f"The script ended with an error. {_effect_of(made)}"}
        _record(action, Status.FAILED, made, script, error, traceback=traceback)
    else:
        _record(action, Status.SUCCEEDED, made, script, None, value=value)


@transactional
def cut_off(action: Action, problem: Problem, script: Script | None = None) -> bool:
    """Withdraw the script's call and end the script. False while that call is still stopping."""
    for call in of(action):
        if not (call.finished or call.stop_asked):
            actions.cancel(call.id, "The script that made this call was stopped.")
    made = of(action)
    if not all(call.finished for call in made):
        return False
    acted = any(map(_may_have_had_effect, made))
    status = Status.UNKNOWN if acted else Status.CANCELLED if action.stop_asked else Status.FAILED
    _record(action, status, made, script, {"code": problem.code, "message": f"{problem.message} {_effect_of(made)}"})
    return True


def _effect_of(made: list[Action]) -> str:
    return STANDS if any(map(_may_have_had_effect, made)) else "It changed nothing."


def _may_have_had_effect(call: Action) -> bool:
    only_read = all(touch["effect"] in (Effect.READ, Effect.FETCH) for touch in call.touches)
    return call.status in (Status.SUCCEEDED, Status.UNKNOWN) and not only_read


def _record(
    action: Action,
    status: Status,
    made: list[Action],
    script: Script | None,
    error: dict[str, str] | None,
    value: Any = None,
    traceback: str = "",
) -> None:
    said = {
        "value": value,
        "printed": script.output if script else "",
        "traceback": traceback,
        "notes": script.notes if script else [],
        "calls": list(map(entry, made)),
    }
    result = workspace_secrets.after(action).data(said)
    result |= {name: result[name][:MAX_OUTPUT_LENGTH] for name in ("printed", "traceback")}
    result["truncated"] = len(result["printed"]) == MAX_OUTPUT_LENGTH
    # Read afresh, since one of its own calls may have tainted the run.
    result["untrusted"] = Action.objects.filter(id=action.id).exclude(run__taint="").exists()
    payload = {"outcome": {"calls": [call.id for call in made]}} | ({"error": error} if error else {})
    lifecycle.move(action, status, lifecycle.ENDING_EVENTS[status], Actor.CONSOLE, payload, result=result, error=error)
