"""Erases an audit event's payload, and its action's working data, which holds the same text and more."""

from agents.confine.sandbox.stage import remove_tree
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict
from agents.fields import plain
from agents.models import Action
from agents.states import Undo
from agents.tools.preview import Preview
from audit import exposures, removal
from audit.chain import Row
from audit.transaction import after_commit

ERASED = "Erased by the operator."


def erase(seq: int) -> None:
    removal.erase(seq, _clear_working_data)


def _clear_working_data(event: Row) -> None:
    """The row itself stays, or a repeat with the same Idempotency-Key would act a second time."""
    exposures.forget(event)
    action = Action.objects.select_related("seat").filter(id=event.action).first()
    if action is None:
        return
    if not action.finished or action.undo == Undo.BEGUN:
        raise Conflict("unfinished", f"The action of event {event.seq} is not over. Deny or cancel it, then erase.")
    clear(action)


def clear(action: Action) -> None:
    """Within a transaction, for an action that is over."""
    Action.objects.filter(id=action.id).update(
        args={},
        touches=[],
        result=None,
        undo=Undo.NONE,
        preview=plain(Preview(f"use {action.tool} (erased)")),
        decision=action.decision | {"reason": ERASED, "asks": []},
        approval=action.approval and action.approval | {"note": "", "args": None},
        error=action.error and action.error | {"message": ERASED},
    )
    after_commit(lambda: remove_tree(action.folder))
    pubsub.publish(Topic.ACTIVITY, action)
