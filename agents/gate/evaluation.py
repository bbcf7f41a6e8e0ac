"""Evaluates an action: resolves its real targets, then applies policy to them.

These are the gate's first two steps. They change nothing, and an unexpected error in them denies the action.
"""

import hashlib
import logging
import threading
from dataclasses import dataclass, replace
from typing import Any

import orjson

from agents.advice.tools import TAKE_SEAT, AdvisedTool
from agents.background import tools as background
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import questions
from agents.connectors.sandbox import host_card
from agents.core import (
    fast_queries,
    lineage,
    personal_data,
    policy_versions,
    workspace_secrets,
)
from agents.core.lineage import Lineage
from agents.core.principal import Principal
from agents.crews.tools import catalog as run_tools
from agents.drafts.tools import catalog as drafts
from agents.errors import Failed, Invalid, Problem, Refused
from agents.fields import plain
from agents.gate import registry, situation
from agents.models import Action
from agents.policy import judge
from agents.policy.decisions import Decision, Preset, Request, Verdict
from agents.policy.judge import MAX_NAMED_TARGET_LENGTH
from agents.policy.touches import Effect, Kind, Touch
from agents.remote import tools as remote
from agents.tools import proxied
from agents.tools.base import Context, Json, Resolution, Tool
from agents.tools.preview import Preview
from vault import store

logger = logging.getLogger(__name__)

SCANNED_TOOLS = ("shell.run", "shell.start")
SEALED = "The vault is sealed, so results cannot be redacted. Ask the operator to run `seatwarden secret unlock`."


@dataclass(frozen=True)
class Resolved:
    """An action whose real targets are known, and which policy has not yet seen."""

    action: Action
    principal: Principal
    tool: Tool[Any]
    args: Any
    context: Context
    resolution: Resolution
    request: Request
    # Why it could not be resolved, if it could not.
    refusal: Problem | None


@dataclass(frozen=True)
class Evaluation:
    """A resolved action with policy's decision on it."""

    action: Action
    tool: Tool[Any]
    args: Any
    context: Context
    resolution: Resolution
    request: Request
    decision: Decision
    policy_version: int
    # Why the action cannot go on, if it cannot.
    problem: Problem | None

    @property
    def digest(self) -> str:
        targets = [(touch.tool, touch.target) for touch in self.resolution.touches]
        place = str(self.context.workspace)
        return digest_of(self.request.seat, self.tool.name, self.request.args, place, targets, self.resolution.state)

    def decision_columns(self) -> Json:
        decision = self.decision
        said = {"verdict": decision.verdict.value, "rule": decision.rule, "reason": decision.reason}
        asks = plain(sorted(decision.asks))
        return {"verdict": decision.verdict.value, "decision": self.context.redactor.data(said | {"asks": asks})}

    def columns(self) -> Json:
        """What an action's row keeps of the evaluation."""
        redactor = self.context.redactor
        preview = redactor.data(_stored(self.resolution.preview))
        if self.decision.verdict == Verdict.ASK:
            preview = workspace_secrets.with_warning(preview, self.action)
        return self.decision_columns() | {
            "touches": redactor.data([touch.to_json() for touch in self.resolution.touches]),
            "preview": preview,
            "taint": self.request.taint,
            "digest": self.digest,
        }

    def payload(self) -> Json:
        """What the audit keeps of it."""
        return {
            "rule": self.decision.rule,
            "reason": self.decision.reason,
            "policy_version": self.policy_version,
            "mode": self.action.mode,
            "parent_run": self.action.run.parent_id,
            "request": workspace_secrets.masked_for_audit(self.resolution.record, self.action),
            **({"parent_action": parent} if (parent := situation.parent_of(self.action)) else {}),
        }


def _stored(preview: Preview) -> Json:
    """As `plain` gives it, but the diffs, which can run to megabytes, are not copied."""
    if not preview.files:
        return dict(plain(preview))
    return dict(plain(replace(preview, files=())), files=list(map(vars, preview.files)))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def request_digest(action: Action, args: Json) -> str:
    """The mode is part of it, so that what was approved on a hook's word is never joined by a call that executes.

    So is the parent of a nested call, which therefore joins no action that other bounds let through.
    """
    return digest_of(action.seat.name, action.tool, args, action.mode, *filter(None, [situation.parent_of(action)]))


def new_action(principal: Principal, tool: str, args: Json, action_id: str) -> Action:
    """The unsaved action that a call would be."""
    if tool in registry.BUILT_IN:
        # Models and typed clients write null for what they leave out. To a connector, null may mean something.
        args = {name: value for name, value in args.items() if value is not None}
    action = fast_queries.new(Action, id=action_id, tool=tool, exact_args=args)
    fast_queries.attach(action, seat=principal.seat, run=principal.run)
    action.request_digest = request_digest(action, args)
    return action


def new_proxied_action(principal: Principal, tool: str, args: Json, action_id: str) -> Action:
    """The same for an action of the egress proxy's. Its lane marks it as one, so no seat's call can pass for it."""
    action = new_action(principal, tool, args, action_id)
    action.lane = proxied.BY_NAME[tool].lane
    return action


def evaluate(action: Action, principal: Principal, stopped: threading.Event = NEVER_STOPPED) -> Evaluation:
    """Both steps, as things stand now."""
    return decide(resolve(action, principal, stopped))


def evaluate_again(action: Action, principal: Principal, stopped: threading.Event = NEVER_STOPPED) -> Evaluation:
    """The same touches, digest and decision as `evaluate` gives, with a preview that is not fit to store or show."""
    return decide(resolve(action, principal, stopped, previewed=False))


def resolve(
    action: Action, principal: Principal, stopped: threading.Event = NEVER_STOPPED, *, previewed: bool = True
) -> Resolved:
    """Find the tool and what the call would touch. Raises `Invalid` if the tool or the arguments make no sense."""
    line = lineage.of(principal.run)
    tool = _tool(action, line, principal)
    args = registry.parse(tool, action.exact_args)
    context = situation.context_for(action, principal, line, stopped, previewed=previewed)
    refusal = None
    try:
        drafts.require_possible(action, tool, line)
        resolution = _resolve(tool, args, context, action, principal.barred or line.barred)
        if principal.installation.scanners and tool.name in SCANNED_TOOLS:
            from agents.scanners.screening import screened

            resolution = screened(resolution, action.exact_args["command"], principal.installation, context)
        personal_data.require_no_placeholder(line.seats, action.exact_args, resolution.touches)
    except (Refused, Failed) as error:
        resolution, refusal = Resolution((), Preview(_attempt(tool.name, action.exact_args))), error
    return Resolved(
        action,
        principal,
        tool,
        args,
        context,
        resolution,
        situation.request_for(action, line, resolution.touches),
        refusal,
    )


def decide(resolved: Resolved) -> Evaluation:
    """Apply policy to each touch. What the floor refused is denied without asking policy."""
    request, problem = resolved.request, resolved.refusal
    if problem:
        decision = Decision(Verdict.DENY, "floor", problem.message)
    else:
        request, decision = situation.judged(request, resolved.principal)
        if decision.verdict == Verdict.ASK and (hidden := workspace_secrets.hidden_command(resolved.action)):
            decision = Decision(Verdict.DENY, "floor", hidden)
        problem = (
            Refused("denied", decision.reason) if decision.verdict == Verdict.DENY else resolved.resolution.failure
        )
    return Evaluation(
        action=resolved.action,
        tool=resolved.tool,
        args=resolved.args,
        context=resolved.context,
        resolution=resolved.resolution,
        request=request,
        decision=decision,
        policy_version=resolved.principal.installation.policy_version,
        problem=problem,
    )


def covered_by_approval(evaluated: Evaluation) -> bool:
    """Whether approving a command before it ran also answers for the changes that it then made.

    It does for the ordinary changes of a networked command. The floor and the file rules still have their say.
    """
    request = evaluated.request
    networked = any(touch.effect == Effect.SEND for touch in request.touches)
    changes = tuple(touch for touch in request.touches if touch.effect == Effect.CHANGE)
    preset = Preset.AUTONOMOUS if networked and request.preset == Preset.ASK else request.preset
    rest = replace(request, touches=changes, preset=preset)
    return judge.decide(policy_versions.compiled(evaluated.policy_version), rest).verdict == Verdict.ALLOW


def _tool(action: Action, line: Lineage, principal: Principal) -> Tool[Any]:
    if action.advised:
        return AdvisedTool(action.tool, action.sight)
    if action.lane in proxied.LANES:
        return host_card.TOOL if host_card.is_one(action) else proxied.BY_NAME[action.tool]
    if action.lane == questions.LANE:
        return questions.QuestionTool(action.tool)
    if action.tool in run_tools.BY_NAME:
        return run_tools.BY_NAME[action.tool]
    # A connector that does not serve one of the seats is unknown to the run.
    own, *_ = [registry.find(seat, action.tool) for seat in line.seats]
    if line.in_draft:
        return drafts.in_draft(own)
    if principal.seat.runner:
        return remote.on_runner(own, action, line, principal.installation.policy_version)
    return background.for_seat(principal.seat, own)


def _resolve(tool: Tool[Any], args: Any, context: Context, action: Action, barred: str) -> Resolution:
    if barred and action.tool != TAKE_SEAT:
        raise Refused("paused", barred)
    if store.sealed() and not action.advised:
        raise Refused("sealed", SEALED)
    try:
        resolution = tool.resolve(args, context)
    except (Refused, Failed, Invalid):
        raise
    except Exception as error:
        logger.exception("Resolving a call of %s failed", tool.name)
        raise Refused("gate_error", "The gate could not judge this action. The console's log has the cause.") from error
    if any(map(_is_outbound, resolution.touches)) and (name := context.redactor.stored_name(action.exact_args)):
        raise Refused(
            "secret_in_arguments", f"The arguments hold the secret {name}. Write {{{{secret:{name}}}}} instead."
        )
    if bounds := situation.bounds_of(action):
        sent = resolution.record.get("secrets", ())
        return replace(resolution, touches=tuple(bounds.applied_to(touch, sent) for touch in resolution.touches))
    return resolution


def _is_outbound(touch: Touch) -> bool:
    return touch.outward or touch.effect in (Effect.FETCH, Effect.SEND) or touch.kind == Kind.TOOL


def _attempt(tool: str, args: Json) -> str:
    """The summary of a call that was refused before it had one. A sealed vault could not redact the target."""
    target = args.get("path") or args.get("command")
    named = isinstance(target, str) and len(target) <= MAX_NAMED_TARGET_LENGTH and not store.sealed()
    return f"use {tool} on {target}" if named else f"use {tool}"
