"""The way into the gate. Nothing acts unless it was judged, its intent is on disk and, where policy asks, approved.

    resolve - policy - record intent - [approval] - worker: claim, re-check, act - record outcome

`agents.gate.worker` is the second half or, for an advised action, `agents.gate.advised`.
"""

from dataclasses import dataclass, field

from agents import ids
from agents.core.principal import Principal
from agents.gate import daily_limit, evaluation, intent, registry
from agents.gate.evaluation import Evaluation
from agents.models import Action
from agents.tools import proxied
from agents.tools.base import Json


@dataclass(frozen=True)
class Call:
    tool: str
    args: Json
    idempotency_key: str | None = None
    # Known beforehand, so that the caller can listen for the outcome before there is one.
    action_id: str = field(default_factory=ids.new)


def submit(principal: Principal, call: Call) -> Action:
    """Judge a call and record it. A repeat of an earlier call gets that call's action."""
    action = evaluation.new_action(principal, call.tool, call.args, call.action_id)
    resolved = evaluation.resolve(action, principal)
    evaluated = evaluation.decide(resolved)
    return enter(evaluated, call.idempotency_key)


def check(principal: Principal, call: Call) -> Evaluation:
    """What the gate would make of a call. Nothing is stored and nothing runs."""
    only_proxied = call.tool in proxied.BY_NAME and call.tool not in registry.BUILT_IN
    make = evaluation.new_proxied_action if only_proxied else evaluation.new_action
    return evaluation.evaluate(make(principal, call.tool, call.args, call.action_id), principal)


def enter(evaluated: Evaluation, idempotency_key: str | None = None) -> Action:
    """Count an evaluated action and record its intent. Executed and advised actions both come in here."""
    return intent.record(daily_limit.charge(evaluated), idempotency_key)
