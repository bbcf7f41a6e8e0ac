"""Uses a runner's signed receipts to settle actions whose reply was lost.

It also verifies the receipts' hash chain, which reveals a history that was rewritten.
"""

from contextlib import suppress

from django.db.models import QuerySet

from agents.core import actions, runs
from agents.core.runners import Runner
from agents.models import Action
from agents.remote import orders, validation
from agents.remote.link import RunnerError, RunnerRequest
from agents.remote.models import Dispatch
from agents.runner import signing
from agents.runner.messages import Capability, Receipt, Report, Step
from agents.runner.orders import NEVER_ARRIVED
from agents.states import Actor, Status, Undo
from agents.tools.base import Json
from audit.transaction import transactional
from vault import store


def awaited() -> QuerySet[Dispatch]:
    return Dispatch.objects.filter(action__status=Status.UNKNOWN, consulted=False)


def settle(runner: Runner) -> None:
    """An action stays `unknown` if its receipt is not to be had, does not match, or is itself in doubt."""
    due = awaited().filter(runner=runner).select_related("runner", "action__seat", "action__run__seat").order_by("id")
    # Of an action's orders only the last can be in doubt.
    for sent in {each.action_id: each for each in due}.values():
        _, reply = orders.ask(runner, RunnerRequest(Step.SETTLE, Capability.model_validate_json(sent.capability)))
        with suppress(RunnerError):
            _conclude(sent, orders.accept(sent, reply))


def follow(runner: Runner, status: Report, known: int) -> tuple[int, str, str]:
    """The chain's new end, as number and digest, and what is wrong beyond it. `known` is the number of a receipt that
    the runner gave before it was asked for its status."""
    seq, head, page = runner.receipts, runner.head, status.receipts
    if not page and (known > seq or status.head != head):
        return seq, head, f"Receipt {max(known, seq)} is gone."
    # The walk halts at a receipt whose reply is still on its way, so that the two can be compared next time.
    expected = set(runner.dispatches.filter(seq=None, action__status=Status.RUNNING).values_list("nonce", flat=True))
    given = runner.dispatches.filter(seq__gt=seq, seq__lte=seq + len(page))
    held = list(given.values_list("seq", "receipt"))
    digests: dict[int | None, str] = {seq + place: signing.digest(signed.text) for place, signed in enumerate(page, 1)}
    contradicted = {number for number, digest in held if digests[number] != digest}
    for signed in page:
        receipt = signing.verified(Receipt, signed, runner.key)
        if receipt is None or (receipt.seq, receipt.previous) != (seq + 1, head) or receipt.seq in contradicted:
            return seq, head, f"Receipt {seq + 1} does not follow from the earlier ones, or is not the one first given."
        if receipt.capability.nonce in expected:
            break
        seq, head = receipt.seq, digests[receipt.seq]
    return seq, head, ""


@transactional
def _conclude(sent: Dispatch, report: Report) -> None:
    assert sent.action
    action, done, fault = actions.get(sent.action.id), report.done, report.fault
    Dispatch.objects.filter(action=action).update(consulted=True)
    if action.status != Status.UNKNOWN:
        return
    # A runner that has lost receipts may have lost this order's, and then takes it for one that never came.
    if fault and fault.code == NEVER_ARRIVED.code and sent.runner.broken:
        return
    note = f"A receipt from the runner {sent.runner.name} shows this."
    if fault and fault.kind != "Uncertain":
        actions.settle(action.id, False, f"{note} {fault.message}", Actor.CONSOLE)
    elif done:
        result = _result(action, done.result)
        unapplied = Capability.model_validate_json(sent.capability).step is Step.REHEARSE and result.get("changes")
        if unapplied:
            result, note = result | {"applied": False}, f"{note} The command ran, and its changes were discarded."
        elif action.rehearsed:
            result = result | {"applied": True}
        if sent.source:
            runs.taint(sent.action.run, sent.source)
        undo = Undo.POSSIBLE if done.undoable else Undo.NONE
        Action.objects.filter(id=action.id).update(result=store.redactor().data(result) or None, undo=undo)
        # An offline command whose changes were never judged has had no effect.
        actions.settle(action.id, bool(sent.source) or not unapplied, note, Actor.CONSOLE)


def _result(action: Action, reported: Json | None) -> Json:
    with suppress(RunnerError):
        return validation.checked_result(action.tool, reported)
    return action.result or {}
