"""Undo. It puts back exactly what an action changed, and refuses if anything has changed since."""

from agents import actions, lifecycle, notices, rows, runs
from agents.confine import changes
from agents.errors import Conflict, Problem
from agents.models import Action
from agents.notices import Topic
from agents.remote import tools as remote
from agents.states import Actor, Undo
from audit.events import EventName
from audit.transaction import transactional


def undo_action(action_id: str) -> Action:
    action = _begin(action_id)
    try:
        runner = remote.runner_of(action)
        paths = remote.undo(action, runner) if runner else changes.undo(action.folder)
    except Problem as problem:
        _fail(action, problem)
        raise Conflict(problem.code, problem.message) from problem
    _finish(action, Undo.DONE, EventName.UNDO_SUCCEEDED, {"paths": paths})
    return action


def undo_run(run_id: str) -> list[Action]:
    """Undo a run's changes and its children's, the last to be made first. It stops at one that is refused."""
    taken = Action.objects.filter(run__in=runs.crew(runs.get(run_id).id))
    undoable = taken.filter(undo__in=(Undo.POSSIBLE, Undo.DROPPED)).order_by("-updated")
    undone: list[Action] = []
    for action_id, preview in list(undoable.values_list("id", "preview")):
        try:
            undone.append(undo_action(action_id))
        except Conflict as refusal:
            message = (
                f'Undid {len(undone)} of the run\'s actions, and stopped at "{preview["summary"]}": {refusal.message}'
            )
            raise Conflict(refusal.code, message) from refusal
    return undone


def recover(action: Action) -> None:
    """Conclude an undo that a crash cut short."""
    if remote.runner_of(action):
        return _fail(action, Problem("interrupted", "The console stopped during the undo. Undo again; that is safe."))
    try:
        stands = changes.recover(action.folder)
    except Problem as problem:
        return _fail(action, problem)
    if stands is False:
        return _finish(action, Undo.DONE, EventName.UNDO_SUCCEEDED, {})
    how_far = "before the undo took effect" if stands else "during the undo, and not every path could be restored"
    return _fail(action, Problem("interrupted", f"The console stopped {how_far}."))


def _fail(action: Action, problem: Problem) -> None:
    # Where all was restored that could be, trying again would only hold up the undo of the whole run.
    state = Undo.POSSIBLE if remote.runner_of(action) or changes.undoable(action.folder) else Undo.DONE
    _finish(action, state, EventName.UNDO_FAILED, {"error": lifecycle.error_of(problem)})


@transactional
def _begin(action_id: str) -> Action:
    action = actions.get(action_id)
    if action.undo == Undo.NONE:
        raise Conflict(
            "nothing_to_undo", f"The action is {action.status} and changed no file, so there is nothing to undo."
        )
    if action.undo == Undo.DROPPED:
        gone = "did not come back with the backup, or went with their runner"
        cause = "were dropped to make room for newer ones" if action.dropped else gone
        raise Conflict("undo_dropped", f"The action's undo copies {cause}. Put its files back by other means.")
    if not rows.update(Action, {"id": action.id, "undo": Undo.POSSIBLE}, {"undo": Undo.BEGUN, "awaited": False}):
        raise Conflict("already_undone", "The action has been undone already.")
    lifecycle.note(action, EventName.UNDO_REQUESTED, Actor.OPERATOR, {})
    return action


@transactional
def _finish(action: Action, state: Undo, event: EventName, payload: dict[str, object]) -> None:
    rows.update(Action, {"id": action.id}, {"undo": state})
    action.undo = state
    lifecycle.note(action, event, Actor.CONSOLE, payload)
    notices.publish(Topic.ACTIVITY, action)
