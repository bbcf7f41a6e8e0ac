"""The file and shell tools of a seat that is pinned to a runner.

The gate treats them like any other tool, but each of their steps is forwarded to the runner.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from agents.core import policy_versions
from agents.core.lineage import Lineage
from agents.errors import Conflict, Failed, Refused, Uncertain
from agents.models import Action
from agents.remote import orders, validation
from agents.remote.link import RunnerError, RunnerRequest
from agents.remote.models import Dispatch
from agents.runner import hidden_paths
from agents.runner.messages import Report, StatusQuery, Step, Undoing, Work
from agents.runner.steps import TOOLS
from agents.tools.base import Context, Json, Outcome, RehearsingTool, Resolution, Tool
from agents.tools.shell.run import Run, source_of

# What a step may take besides a command's own time: searching, reading a change set, applying it.
STEP_SECONDS = 300


class RemoteTool(Tool[Any]):
    def __init__(self, tool: Tool[Any], action: Action, line: Lineage, policy_version: int) -> None:
        self.name, self.description, self.arguments = tool.name, tool.description, tool.arguments
        self.read_only = tool.read_only
        # A slow runner holds up only its own seats.
        self.lane = f"runner:{action.seat.runner}:{tool.lane}"
        self._action = action
        self._hiding = hidden_paths.extract(
            policy_versions.compiled(policy_version), (seat.name for seat in line.seats)
        )

    def resolve(self, args: Any, context: Context) -> Resolution:
        runner = self._runner = orders.usable(self._action.seat.runner)
        try:
            errand = RunnerRequest(Step.RESOLVE, self._work(context), self._action, stopped=context.cancelled)
            report = orders.report_in(orders.ask(runner, errand)[1])
            if report.fault:
                kind = Refused if report.fault.kind == "Refused" else Failed
                raise kind(report.fault.code, report.fault.message)
            if (found := report.resolved) is None:
                raise RunnerError("sent an empty report")
            validation.check_touches(self.name, args, found.touches)
        except RunnerError as cause:
            raise orders.offline(runner, cause) from cause
        self._start = found.start
        # An approval stands for the state, and so for this runner in this epoch.
        place = f"{runner.key}:{runner.epoch}:"
        splice = found.splice
        if splice:
            # Nor can a runner then pass its edits off as changes to a file elsewhere.
            splice = replace(splice, before=place + splice.before, after=place + splice.after)
        failure = Failed(found.failure.code, found.failure.message) if found.failure else None
        record = found.record | {"runner": runner.name}
        return Resolution(found.touches, found.preview, place + found.state, record, failure, splice=splice)

    def act(self, args: Any, resolution: Resolution, context: Context) -> Outcome:
        work = self._work(context, state=resolution.state.rpartition(":")[2])
        return self._carry_out(RunnerRequest(Step.ACT, work, self._action, STEP_SECONDS, context.cancelled), args)

    def _carry_out(self, errand: RunnerRequest, args: Any) -> Outcome:
        source = source_of(args) if isinstance(args, Run) else ""
        report = orders.dispatch(self._runner, replace(errand, start=self._start), source)
        result = _result(self.name, report)
        assert report.done
        return Outcome(result, report.done.record, source, undoable=report.done.undoable)

    def _work(self, context: Context, state: str = "") -> Work:
        redactor, reach = context.redactor, context.reach
        return Work(
            args=self._action.exact_args or {},
            rehearsed=context.rehearsed,
            hiding=self._hiding,
            variables=dict(reach.variables),
            private_hosts=reach.private_hosts,
            ask=redactor.knows_values,
            margin=redactor.margin,
            hold=redactor.longest_multiline,
            state=state,
        )


class RemoteShell(RemoteTool, RehearsingTool[Any]):
    def rehearse(self, args: Run, resolution: Resolution, context: Context) -> Outcome:
        work, seconds = self._work(context), args.timeout + STEP_SECONDS
        errand = RunnerRequest(Step.REHEARSE, work, self._action, seconds, context.cancelled, context.progress)
        return self._carry_out(errand, args)


def on_runner(tool: Tool[Any], action: Action, line: Lineage, policy_version: int) -> Tool[Any]:
    """The tool as a pinned seat has it. Those that touch no workspace stay here."""
    if tool.name not in TOOLS:
        return tool
    kind: Callable[..., RemoteTool] = RemoteShell if isinstance(tool, RehearsingTool) else RemoteTool
    return kind(tool, action, line, policy_version)


def runner_of(action: Action) -> str:
    """The runner that carried the action out, wherever its seat is now. Empty if none did."""
    return Dispatch.objects.filter(action=action).values_list("runner__name", flat=True).last() or ""


def undo(actions: Sequence[Action], runner: str) -> list[list[str]]:
    """Undo all of the actions or none, in this order, and return the paths restored for each."""
    job = Undoing(earlier=tuple(action.id for action in actions[1:]))
    try:
        report = orders.dispatch(orders.usable(runner), RunnerRequest(Step.UNDO, job, actions[0], STEP_SECONDS))
        result = _result(validation.UNDO, report)
    except Uncertain as doubt:
        message = f"The runner {runner} did not confirm the undo. Undo again when it is back; that is safe."
        raise Conflict(doubt.code, message) from doubt
    paths: list[list[str]] = [result["paths"], *result.get("earlier", ())]
    if len(paths) != len(actions):
        raise Conflict("runner_outdated", f"The runner {runner} undid only the last action. Upgrade it, then retry.")
    return paths


def require_reachable(action: Action) -> None:
    """Raise `Conflict` if the action needs a runner that cannot be reached."""
    if not action.seat.runner or action.advised or action.tool not in TOOLS:
        return
    runner = orders.find(action.seat.runner)
    try:
        orders.ask(runner, RunnerRequest(Step.STATUS, StatusQuery(after=runner.receipts)))
    except RunnerError as cause:
        raise Conflict("runner_offline", f"The runner {runner.name} {cause}. The card waits: start it.") from cause


def _result(tool: str, report: Report) -> Json:
    if report.fault:
        raise report.fault.problem()
    try:
        return validation.checked_result(tool, report.done.result if report.done else None)
    except RunnerError as cause:
        raise Uncertain("bad_result", f"The runner {cause}, so the action may have had its effect.") from cause
