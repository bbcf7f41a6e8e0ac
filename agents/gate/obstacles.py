"""Finds why approving a card could not work just now, so that the operator learns it before answering.

It makes the checks that the worker will make, but only the worker's count. A card that is past help can be sent back.
"""

from dataclasses import dataclass

from agents.core import lifecycle, principal
from agents.core.runners import Runner
from agents.errors import Conflict, Invalid, Problem
from agents.gate import approvals, evaluation, stacked_edits
from agents.models import Action
from agents.runner.steps import TOOLS as RUNNER_TOOLS
from agents.states import Actor, SeatStatus, Status

# What passes by itself within moments.
_FLEETING = ("busy", "page_loading")
# What the operator can put right, after which the card works. An empty text stands for the problem's own message.
_MENDABLE = {
    "paused": "",
    "sealed": "The vault is sealed. Unlock it first.",
    "operator_in_control": "You have taken over the run's screen. Hand it back first.",
    "tool_held": "The connector's tool has changed and is held. Review it first.",
    "runner_offline": "The seat's runner is offline. Start it first.",
    "in_use": "",
    "no_sandbox": "",
    "gate_error": "",
}
_LASTING = {
    "unknown_tool": "The seat no longer has this tool. It was turned off, or its connector was removed.",
    "not_open": "The run's browser or desktop has closed.",
    "runner_revoked": "The seat's runner is revoked.",
    "no_match": "The text that it would replace has changed since the card was made.",
}


@dataclass(frozen=True)
class Obstacle:
    code: str
    message: str
    # The card is of no more use, and the agent has to ask again.
    lasting: bool


_CHANGED = Obstacle("target_changed", "Its target has changed since the card was made.", lasting=True)


def of(action_id: str) -> Obstacle | None:
    """None also for an action that is no longer pending."""
    action, current = principal.of_action(action_id)
    if not action.pending:
        return None
    if action.seat.status == SeatStatus.PAUSED:
        return Obstacle("paused", f"The seat {action.seat.name} is paused. Resume it first.", lasting=False)
    if action.advised:
        # Only its hook can see the target, and it looks again when it collects the answer.
        return None
    if _awaits_runner(action):
        return Obstacle("runner_offline", _MENDABLE["runner_offline"], lasting=False)
    try:
        with stacked_edits.turn(action):
            evaluated = evaluation.evaluate_again(action, current)
            if evaluated.problem:
                return _from_problem(evaluated.problem, action)
            return None if stacked_edits.is_as_shown(evaluated) else _CHANGED
    except Invalid as problem:
        return _from_problem(problem, action)


def require_none_mendable(action_id: str) -> None:
    """An approval is used once, so it is not spent on a card that would work after a step of the operator's."""
    # A runner may be back since the last poll, and approving asks the runner itself.
    if (obstacle := of(action_id)) and not obstacle.lasting and obstacle.code != "runner_offline":
        raise Conflict(obstacle.code, f"{obstacle.message} The card goes on waiting.")


def send_back(action_id: str, digest: str, note: str) -> None:
    """Cancel a card that can no longer work. Unlike a denial, this leaves the agent free to ask again."""
    action, obstacle = approvals.get(action_id, digest), of(action_id)
    if not (obstacle and obstacle.lasting):
        raise Conflict("still_works", "The card can work again. Approve it or deny it.")
    said = f" The operator's note: {note}" if note else ""
    message = f"{obstacle.message} Nothing was done. Look again, and ask again if it is still needed.{said}"
    if not lifecycle.end(action, Status.CANCELLED, Problem("stale_card", message), Actor.OPERATOR):
        raise Conflict("already_decided", "The action was answered a moment ago and needs no second answer.")


def _awaits_runner(action: Action) -> bool:
    """By the last poll, since asking a runner that is away takes seconds."""
    if not action.seat.runner or action.tool not in RUNNER_TOOLS:
        return False
    return any(runner.status == "offline" for runner in Runner.objects.filter(name=action.seat.runner))


def _from_problem(problem: Problem, action: Action) -> Obstacle | None:
    if problem.code in _FLEETING:
        return None
    message = lifecycle.error_of(problem, action)["message"]
    if problem.code in _MENDABLE:
        return Obstacle(problem.code, _MENDABLE[problem.code] or message, lasting=False)
    if problem.code == "denied":
        return Obstacle(problem.code, f"It would now be denied. {message}", lasting=True)
    # What follows the cause is advice for the agent.
    cause = message.partition(". ")[0].partition(", so nothing")[0].removesuffix(".")
    return Obstacle(problem.code, _LASTING.get(problem.code, f"{cause}."), lasting=True)
