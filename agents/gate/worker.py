"""The second half of the gate: claims a queued action, checks it again, executes it and records the outcome.

An action is claimed by one worker, is judged against the current policy and targets, and is never retried.
"""

import functools
import logging
import threading
from typing import Any

from django.db import OperationalError

from agents.confine import changes, journal
from agents.confine.sandbox.stage import remove_tree
from agents.core import lifecycle, principal, result_text, runs, workspace_secrets
from agents.core.principal import Principal
from agents.drafts import comments
from agents.drafts.tools import catalog as drafts
from agents.errors import Failed, Invalid, Problem, Refused, TooMany, Uncertain
from agents.fields import plain
from agents.gate import evaluation, intent, interrupted, stacked_edits
from agents.gate.evaluation import Evaluation
from agents.models import Action
from agents.policy.decisions import Preset, Verdict
from agents.queue import early_claims, in_flight
from agents.states import Status, Undo
from agents.tools.base import STOPPED, Json, Outcome, RehearsingTool
from audit.events import EventName
from audit.transaction import commit_unsynced, transactional
from vault import store

logger = logging.getLogger(__name__)

DISCARDED = "The seat is read-only, so the command's changes were discarded."
BROKE_OFF = "The action broke off and may have had its effect. Check before you repeat it."
BROKE_OFF_EARLY = "The action broke off before it had any effect. The console's log has the cause."
CLAIM_AGAIN_SECONDS = 1.0


def execute(action_id: str) -> None:
    with in_flight.holding(action_id) as stopped:
        claimed = _take_up(action_id, stopped) or _claim_when_possible(action_id, stopped)
        if claimed is None:
            return
        action, current = claimed
        try:
            with stacked_edits.turn(action):
                _carry_out(evaluation.evaluate_again(action, current, stopped))
        except Problem as problem:
            _end(action, status_for(problem, stopped.is_set()), problem)
        except OperationalError:
            # The sweep concludes it, once the database can be written again.
            logger.exception("The outcome of action %s could not be recorded", action.id)
        except Exception:
            logger.exception("Action %s broke off", action.id)
            _end(action, Status.UNKNOWN, Uncertain("broke_off", BROKE_OFF))


def _carry_out(evaluated: Evaluation) -> None:
    action, tool, resolution = evaluated.action, evaluated.tool, evaluated.resolution
    if isinstance(evaluated.problem, Refused):
        # The action then shows the rule that stopped it, not the one under which it was requested.
        lifecycle.end(action, Status.DENIED, evaluated.problem, **evaluated.decision_columns())
        return
    recheck(evaluated)
    if isinstance(tool, RehearsingTool) and not action.rehearsed:
        # An edited command starts clean, without the change set of the one that it replaces.
        remove_tree(action.folder)
        _judge_rehearsal(action, tool.rehearse(evaluated.args, resolution, evaluated.context))
    else:
        made = {"splice": plain(resolution.splice)} if stacked_edits.takes_turns(action) else {}
        if not (outcome := tool.act(evaluated.args, resolution, evaluated.context)).continues:
            record_outcome(action, outcome, **made)


def _end(action: Action, status: Status, problem: Problem) -> None:
    if status == Status.UNKNOWN and journal.phase(action.folder):
        # Left `running`, it is taken up by the sweep, which finishes its changes or rolls them back.
        logger.error("The changes of action %s broke off. %s", action.id, problem.message)
    elif problem.code == "broke_off" and interrupted.had_no_effect(action):
        lifecycle.end(action, Status.FAILED, Failed(problem.code, BROKE_OFF_EARLY))
    else:
        lifecycle.end(action, status, problem)


def _take_up(action_id: str, stopped: threading.Event) -> tuple[Action, Principal] | None:
    """An action that was claimed with its intent. Its seat, run and policy are read afresh, as a claim reads them."""
    if not early_claims.take(action_id):
        return None
    action, current = principal.of_action(action_id)
    if action.stop_asked:
        # The signal was given before this thread listened.
        stopped.set()
    return (action, current) if action.status == Status.RUNNING else None


def _claim_when_possible(action_id: str, stopped: threading.Event) -> tuple[Action, Principal] | None:
    """A claim that could not be written, as on a full disk, has done nothing, so it is safe to try again."""
    while True:
        try:
            return _claim(action_id)
        except OperationalError:
            if stopped.wait(CLAIM_AGAIN_SECONDS):
                raise


@transactional
def _claim(action_id: str) -> tuple[Action, Principal] | None:
    action, current = principal.of_action(action_id)
    # A restart can seal the vault between an approval and its action. Refusing it now would waste the approval.
    if action.approval and store.sealed():
        return None
    if action.status == Status.QUEUED and action.is_for_workers and lifecycle.move(action, Status.RUNNING, event=None):
        return action, current
    return None


def recheck(evaluated: Evaluation) -> None:
    """Raise unless what let the action into the queue still holds."""
    action = evaluated.action
    if evaluated.problem:
        raise evaluated.problem
    if action.approval and not stacked_edits.is_as_shown(evaluated):
        raise Failed(
            "target_changed", "The target changed after the request, so nothing was done. Look again and resend."
        )
    # A rehearsed command has been to its hosts, which may itself have tainted the run. Its changes carry nothing out.
    asks = [ask for ask in evaluated.decision.asks if not (action.rehearsed and ask.source == "taint")]
    if asks and not action.approval:
        raise Refused(
            "now_asks", f"{evaluated.decision.reason} That came about while the action was queued; resend it."
        )
    if evaluated.context.cancelled.is_set():
        raise Failed("cancelled", "The operator stopped the action. Nothing was done.")


def status_for(problem: Problem, stopped: bool) -> Status:
    match problem:
        case Refused() | TooMany():
            return Status.DENIED
        case Failed() | Invalid():
            return Status.CANCELLED if stopped else Status.FAILED
    return Status.UNKNOWN


def record_outcome(action: Action, outcome: Outcome, **columns: Any) -> None:
    result = workspace_secrets.after(action).data(outcome.result)
    columns |= {
        "result": result | {"applied": True} if action.rehearsed else result,
        "undo": Undo.POSSIBLE if outcome.undoable or changes.undoable(action.folder) else Undo.NONE,
    }
    if outcome.error:
        error = lifecycle.error_of(Failed("tool_error", outcome.error), action)
        _record(action, outcome, Status.FAILED, EventName.ACTION_FAILED, {"error": error}, error=error, **columns)
        return
    record = functools.partial(_record, action, outcome, Status.SUCCEEDED, EventName.ACTION_SUCCEEDED, {}, **columns)
    if _must_sync(action, outcome):
        record()
    else:
        commit_unsynced(record)


def _must_sync(action: Action, outcome: Outcome) -> bool:
    """Whether a power cut that took back this success could do worse than leave the action `unknown`."""
    first_taint = outcome.source and not action.run.taint
    # The folder holds change sets, undo copies and screenshots.
    has_files = outcome.undoable or action.folder.exists()
    # Recovery would say of these that they never happened, or would ask a runner.
    misjudged = interrupted.had_no_effect(action) or action.seat.runner
    return bool(first_taint or has_files or misjudged or action.approval)


def _judge_rehearsal(action: Action, outcome: Outcome) -> None:
    """Treat what a command changed as a request to write just that."""
    if not outcome.result["changes"]:
        return record_outcome(action, outcome)
    action.rehearsed = True
    result = workspace_secrets.after(action).data(outcome.result) | {"applied": False}
    # The command may have run for minutes, so the principal is read afresh.
    _, current = principal.of_action(action.id)
    evaluated = evaluation.evaluate(action, current)
    step = intent.next_step(evaluated)
    if evaluated.decision.rule == f"preset:{Preset.READ_ONLY}" and evaluated.decision.verdict == Verdict.DENY:
        result |= {"changes": [], "notes": [*result.get("notes", ()), DISCARDED]}
        return _record(action, outcome, Status.SUCCEEDED, EventName.ACTION_SUCCEEDED, {}, result=result)
    if step["status"] == Status.PENDING and action.approval and evaluation.covered_by_approval(evaluated):
        step = {"status": Status.QUEUED}
    columns = evaluated.columns() | step | {"result": result, "rehearsed": True}
    return _record_rehearsal(action, outcome, evaluated.payload() | {"digest": columns["digest"]}, columns)


@transactional
def _record_rehearsal(action: Action, outcome: Outcome, payload: Json, columns: Json) -> None:
    if Action.objects.filter(id=action.id, stop_asked=True).exists():
        # What a networked command has sent cannot be taken back.
        ending = Status.UNKNOWN if outcome.source else Status.CANCELLED
        lifecycle.end(action, ending, Problem("stopped", STOPPED))
        return
    status = columns.pop("status")
    if status == Status.PENDING:
        intent.require_room(action.seat)
    _record(action, outcome, status, EventName.ACTION_REHEARSED, payload, **columns)
    if action.finished:
        lifecycle.note_ending(action)


@transactional
def _record(action: Action, outcome: Outcome, status: Status, event: EventName, payload: Json, **columns: Any) -> None:
    # In the same commit as the result, so that no agent can hold outside content in a run that is not yet marked.
    if outcome.source and not action.run.taint:
        runs.taint(action.run, outcome.source)
    if action.lane in drafts.LANES and (feedback := comments.deliver(action.run)):
        columns["result"] |= {result_text.FEEDBACK: feedback}
    lifecycle.move(action, status, event, payload=payload | {"outcome": outcome.record}, **columns)
