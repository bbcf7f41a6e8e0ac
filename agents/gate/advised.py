"""The second half of the gate for an advised action, which the agent's host carries out in place of a worker.

An approval lets the host act once. The statuses are:

    allowed:  running - the host reports - succeeded or failed, or with no report unknown
    asked:    pending - approved - queued - the same call comes again, on the same target - running
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone

from agents.advice import snapshots
from agents.advice.file_facts import FileFacts
from agents.advice.tools import AdvisedTool, outside_source
from agents.core import actions, lifecycle, runs
from agents.core.principal import Principal
from agents.errors import Failed, Problem, Uncertain
from agents.fields import plain
from agents.gate import admission, evaluation, stacked_edits
from agents.gate.evaluation import Evaluation
from agents.models import Action
from agents.policy.decisions import Verdict
from agents.states import Actor, Status, Undo
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from vault import store

REPORT_WITHIN = timedelta(minutes=30)
MAX_WRITES_RECALLED = 200


@dataclass(frozen=True)
class HostCall:
    tool: str
    args: Json
    call_id: str
    sight: FileFacts
    observed: bool = False


def consult(principal: Principal, call: HostCall) -> Action | list[str]:
    """The action, which is `running` only if this very call may go ahead. Or else what the hook must look at first."""
    action = Action(seat=principal.seat, run=principal.run, tool=call.tool, exact_args=call.args, call_id=call.call_id)
    action.advised, action.observed = True, call.observed
    action.sight = call.sight.model_dump() | {"created": _created_and_named(principal, call)}
    action.request_digest = evaluation.request_digest(action, call.args)
    evaluated = evaluation.evaluate(action, principal)
    assert isinstance(evaluated.tool, AdvisedTool)
    if wanted := evaluated.tool.sight.wanted:
        return list(wanted)
    action = _enter(evaluated)
    if action.status == Status.RUNNING:
        snapshots.take(action, call.sight.root)
    return action


def is_under_way(principal: Principal, call_id: str, args: Json) -> bool:
    """Whether this very call has been let through. Codex announces a patch twice if it came by way of the shell."""
    running = actions.in_status(Status.RUNNING).filter(run=principal.run, advised=True, call_id=call_id)
    return any(action.exact_args == args for action in running)


def report(principal: Principal, call_id: str, error: str, result: Json, skill: bool = False) -> None:
    """Record what the host says became of a call. A report of one that was never let through changes nothing."""
    handed_over = principal.run.actions.filter(advised=True, status__in=(Status.RUNNING, Status.UNKNOWN))
    # A skill's inline commands get no report of their own. They have run by the time that the skill has loaded.
    inline = handed_over.filter(call_id__startswith=f"{call_id}:") if skill and not error else ()
    for action in (*inline, *handed_over.filter(call_id=call_id).order_by("-id")[:1]):
        action.seat = principal.seat
        # After so long, the files may also hold what others have done since.
        undo = snapshots.conclude(action) if action.status == Status.RUNNING else Undo.NONE
        _conclude(action, error, result, undo)


def expire_overdue() -> None:
    """End what a host never reported, and approvals for which it never came back."""
    now = timezone.now()
    for action in actions.in_status(Status.RUNNING).filter(advised=True, updated__lt=now - REPORT_WITHIN):
        _taint(action)
        message = "The host did not report an outcome. It may have refused the call itself."
        lifecycle.end(action, Status.UNKNOWN, Uncertain("unreported", message))
    for action in actions.in_status(Status.QUEUED).filter(advised=True, expires__lte=now):
        lifecycle.end(action, Status.CANCELLED, Problem("unused", "The agent never came back for this approval."))


def _created_and_named(principal: Principal, call: HostCall) -> list[str]:
    """The files that this run created lately, and that a line with an `rm` may mean."""
    line = call.args["command"] if call.tool == "shell.run" else ""
    if "rm " not in line:
        return []
    writes = principal.run.actions.filter(tool__in=("files.create", "files.edit"), status=Status.SUCCEEDED)
    recent = writes.order_by("-id").values_list("touches", flat=True)[:MAX_WRITES_RECALLED]
    created = {touch["target"] for touches in recent for touch in touches if touch["tool"] == "files.create"}
    return sorted(path for path in created if path.rpartition("/")[2] in line)


@transactional
def _enter(evaluated: Evaluation) -> Action:
    action = admission.enter(evaluated)
    if action is evaluated.action:
        return action
    # It has joined an earlier request, which stands only while that one's card is still true and still needed.
    if (
        not stacked_edits.is_as_shown(replace(evaluated, action=action))
        or evaluated.problem
        or (action.pending and evaluated.decision.verdict != Verdict.ASK)
    ):
        message = "The target or the policy changed before the agent came back, so its call was judged afresh."
        lifecycle.end(action, Status.CANCELLED, Problem("superseded", message))
    elif action.pending:
        return action
    elif action.approval or evaluated.decision.verdict == Verdict.ALLOW:
        columns = {"awaited": False, "call_id": evaluated.action.call_id, "splice": plain(evaluated.resolution.splice)}
        lifecycle.move(action, Status.RUNNING, EventName.ACTION_RELEASED, Actor.SEAT, evaluated.payload(), **columns)
        return action
    else:
        lifecycle.end(action, Status.CANCELLED, Problem("superseded", "What had released this call no longer holds."))
    return admission.enter(evaluated)


@transactional
def _conclude(action: Action, error: str, result: Json, undo: Undo) -> None:
    _taint(action)
    if error:
        lifecycle.end(action, Status.FAILED, Failed("host_error", error), Actor.SEAT, undo=undo)
    else:
        event, payload = EventName.ACTION_SUCCEEDED, {"outcome": result}
        lifecycle.move(action, Status.SUCCEEDED, event, Actor.SEAT, payload, result=result, error=None, undo=undo)


def _taint(action: Action) -> None:
    if source := outside_source(action.tool, action.touches):
        runs.taint(action.run, action.tool if store.sealed() else source)
