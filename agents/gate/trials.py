"""Tries a call against a policy for the operator. No action is stored, and the workspace is never changed.

A command is judged twice, before it runs and then by what it changed. A trial either rehearses it, or says that the
second verdict is not yet known.
"""

from dataclasses import dataclass, replace

from agents.confine.sandbox.stage import remove_tree
from agents.core import workspace_secrets
from agents.core.principal import Principal
from agents.drafts.tools.shell import RunInDraft, Start
from agents.gate import admission, evaluation
from agents.gate.evaluation import Evaluation
from agents.gate.worker import DISCARDED
from agents.policy.decisions import Preset, Verdict
from agents.states import Actor, Status
from agents.tools.base import Json, RehearsingTool
from agents.tools.shell.run import Shell
from audit.events import EventName
from audit.writer import record

MAX_SECONDS = 30

CHANGES_UNKNOWN = "What the command changes is not yet known. That is judged once it has run, and may ask or be denied."
NETWORKED = f"{CHANGES_UNKNOWN} It uses the network, so it cannot be rehearsed here."
ON_RUNNER = f"{CHANGES_UNKNOWN} The seat works on a runner, so it cannot be rehearsed here."
IN_DRAFT = "The command would run in a draft. Each host is judged when it connects, and its changes when they land."
UNFINISHED = "The command did not succeed in this rehearsal, so a run that does may change more."
FRESH_HOME = "The rehearsal had an empty home folder and /tmp, without what the seat's earlier commands left there."


@dataclass(frozen=True)
class Trial:
    evaluated: Evaluation
    not_yet_known: str = ""
    rehearsable: bool = False
    # The command's result, if it was rehearsed.
    rehearsal: Json | None = None


def try_call(principal: Principal, call: admission.Call, *, rehearse: bool) -> Trial:
    evaluated = admission.check(principal, call)
    tool = evaluated.tool
    if evaluated.problem:
        return Trial(evaluated)
    if isinstance(tool, RunInDraft | Start):
        return Trial(evaluated, IN_DRAFT)
    if not isinstance(tool, RehearsingTool):
        return Trial(evaluated)
    if not isinstance(tool, Shell):
        return Trial(evaluated, ON_RUNNER)
    if evaluated.args.network:
        return Trial(evaluated, NETWORKED)
    if not rehearse:
        return Trial(evaluated, CHANGES_UNKNOWN, rehearsable=True)
    try:
        return _rehearsed(tool, evaluated, principal)
    finally:
        remove_tree(evaluated.action.folder)


def _rehearsed(shell: Shell, before: Evaluation, principal: Principal) -> Trial:
    action = before.action
    # Only for a running command is the whole workspace searched for the credentials that its output must mask.
    action.status = Status.RUNNING
    running = evaluation.evaluate(action, principal)
    request = workspace_secrets.masked_for_audit(before.resolution.record, action)
    payload = {"summary": "rehearse a command to try the policy", "request": request}
    record(EventName.POLICY_TRIED, actor=Actor.OPERATOR, seat=principal.seat.name, payload=payload)

    args = before.args.model_copy(update={"timeout": min(before.args.timeout, MAX_SECONDS)})
    # A folder of its own keeps what the command leaves in its home and /tmp from the seat's later commands.
    context = replace(running.context, seat_folder=action.folder / "seat", progress=lambda text: None)
    result = workspace_secrets.after(action).data(shell.rehearse(args, running.resolution, context).result)

    after = before
    if result["changes"]:
        action.rehearsed = True
        after = evaluation.evaluate(action, principal)
    if after.decision.rule == f"preset:{Preset.READ_ONLY}" and after.decision.verdict == Verdict.DENY:
        after, result = before, result | {"notes": [*result["notes"], DISCARDED]}
    if result["exit_code"] == 0 or after.problem:
        return Trial(after, rehearsal=result)
    return Trial(after, f"{UNFINISHED} {FRESH_HOME}", rehearsal=result)
