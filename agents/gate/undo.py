"""Undoes an action, or all of a run's actions.

It puts back exactly what they changed. If anything that one of them depends on has changed since, none is undone.
"""

from collections import defaultdict
from collections.abc import Sequence

from agents.confine import changes, journal
from agents.confine.changes import NotUndone
from agents.confine.journal import Phase
from agents.core import actions, lifecycle, pubsub, runs
from agents.core.pubsub import Topic
from agents.drafts import landings
from agents.errors import Conflict, Problem
from agents.models import Action
from agents.policy.decisions import Preset
from agents.remote import tools as remote
from agents.states import Actor, Status, Undo
from audit.events import EventName
from audit.transaction import transactional


def undo_action(action_id: str) -> Action:
    (action,) = _begin_all([action_id])
    try:
        _undo([action])
    except Problem as problem:
        raise Conflict(problem.code, problem.message) from problem
    return action


def undo_run(run_id: str) -> list[Action]:
    """Undo a run's changes and its children's, the last to be made first."""
    taken = Action.objects.filter(run__in=runs.crew(runs.get(run_id).id))
    undoable = taken.filter(undo__in=(Undo.POSSIBLE, Undo.DROPPED)).order_by("-updated")
    begun: list[Action] = []
    try:
        begun = _begin_all(list(undoable.values_list("id", flat=True)))
        _undo(begun)
    except Problem as problem:
        done = sum(action.undo == Undo.DONE for action in begun)
        outcome = f"Only {done} of the run's {len(begun)} actions were undone" if done else "The run was not undone"
        at_fault = (each for each in begun if isinstance(problem, NotUndone) and each.folder == problem.action_folder)
        cause = next((f', because of "{action.summary}"' for action in at_fault), "")
        raise Conflict(problem.code, f"{outcome}{cause}: {problem.message}") from problem
    return begun


def _undo(begun: Sequence[Action]) -> None:
    """Each machine undoes all of its share or none. This one checks its own first, and acts last."""
    shares = defaultdict(list)
    for action in begun:
        shares[remote.runner_of(action)].append(action)
    local = [action.folder for runner, share in shares.items() if not runner for action in share]
    # Only its undo lets a draft's work land again, so that must also work after a `git restore`.
    landed = {action.folder for action in begun if action.tool == landings.TOOL}
    try:
        if local and len(shares) > 1:
            changes.undo_all(local, check_only=True, may_be_restored=landed)
        for runner, share in sorted(shares.items(), key=lambda pair: not pair[0]):
            restored = remote.undo(share, runner) if runner else changes.undo_all(local, may_be_restored=landed)
            for action, paths in zip(share, restored, strict=True):
                _finish(action, Undo.DONE, EventName.UNDO_SUCCEEDED, {"paths": paths})
    except Problem as problem:
        for action in (each for each in begun if each.undo != Undo.DONE):
            at_fault = isinstance(problem, NotUndone) and action.folder == problem.action_folder
            if not at_fault and journal.phase(action.folder) is Phase.UNDONE:
                _finish(action, Undo.DONE, EventName.UNDO_SUCCEEDED, {})
            else:
                _fail(action, problem)
        raise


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
    partly = "during the undo, and not every path could be restored. Check the action's files by hand."
    how_far = "before the undo took effect. Undo again." if stands else partly
    return _fail(action, Problem("interrupted", f"The console stopped {how_far}"))


def _fail(action: Action, problem: Problem) -> None:
    # Where all was restored that could be, trying again would only hold up the undo of the whole run.
    state = Undo.POSSIBLE if remote.runner_of(action) or changes.undoable(action.folder) else Undo.DONE
    _finish(action, state, EventName.UNDO_FAILED, {"error": lifecycle.error_of(problem)})


@transactional
def _begin_all(action_ids: Sequence[str]) -> list[Action]:
    return list(map(_begin, action_ids))


def _begin(action_id: str) -> Action:
    action = actions.get(action_id)
    if action.undo == Undo.NONE:
        raise Conflict("nothing_to_undo", _why_nothing_to_undo(action))
    if action.undo == Undo.DROPPED:
        gone = "did not come back with the backup, or went with their runner"
        cause = "were dropped to make room for newer ones" if action.dropped else gone
        raise Conflict("undo_dropped", f"The action's undo copies {cause}. Put its files back by other means.")
    if not Action.objects.filter(id=action.id, undo=Undo.POSSIBLE).update(undo=Undo.BEGUN, awaited=False):
        if action.undo == Undo.BEGUN:
            raise Conflict("already_undone", "The action is being undone already. Wait for that to end.")
        again = "land the draft again" if action.tool == landings.TOOL else "have the agent repeat it"
        raise Conflict("already_undone", f"The action has been undone already. To get its changes back, {again}.")
    lifecycle.note(action, EventName.UNDO_REQUESTED, Actor.OPERATOR, {})
    return action


def _why_nothing_to_undo(action: Action) -> str:
    if action.status == Status.UNKNOWN:
        return "The action's outcome is unknown, so there is nothing to undo. Check its effect, then settle it."
    if not action.finished:
        advice = f"Wait for it to end, or stop it with `seatwarden action cancel {action.id}`."
        return f"The action is {action.status}, so there is nothing to undo yet. {advice}"
    advice = "`seatwarden action list` shows the others."
    if action.seat.preset == Preset.DRAFT and action.tool != landings.TOOL:
        advice = "To take back work in a draft, discard the draft or undo its landing."
    cause = f"The action ended as {action.status} and changed no file in the workspace"
    return f"{cause}, so there is nothing to undo. {advice}"


@transactional
def _finish(action: Action, state: Undo, event: EventName, payload: dict[str, object]) -> None:
    Action.objects.filter(id=action.id).update(undo=state)
    action.undo = state
    lifecycle.note(action, event, Actor.CONSOLE, payload)
    if state == Undo.DONE:
        landings.after_undo(action)
    pubsub.publish(Topic.ACTIVITY, action)
