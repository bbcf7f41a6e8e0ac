"""Signs and sends an order to a runner, and verifies the receipt.

An order that has an effect is recorded in the audit before it is sent, and its result is accepted only with a valid
receipt.
"""

import secrets
import time
from contextlib import suppress

from agents.core import fast_queries, lifecycle
from agents.core.runners import Runner
from agents.errors import Failed, NotFound, Refused, Uncertain
from agents.models import Action
from agents.remote import link
from agents.remote.link import RunnerError, RunnerRequest
from agents.remote.models import Dispatch
from agents.runner import signing
from agents.runner.messages import Capability, Order, Receipt, Reply, Report, Step
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional

# Long enough for two clocks that nobody has set with care.
CAPABILITY_SECONDS = 120


def find(name: str) -> Runner:
    found = fast_queries.select((Runner,), "remote_runner WHERE name = %s", [name])
    if found is None:
        raise NotFound("no_such_runner", f"There is no runner called {name[:64]!r}. List them with `runner list`.")
    runner: Runner = found[0]
    return runner


def usable(name: str) -> Runner:
    with suppress(NotFound):
        if not (runner := find(name)).revoked:
            return runner
    raise Refused("runner_revoked", f"The runner {name} is revoked. Ask the operator to pair it again.")


def offline(runner: Runner, cause: RunnerError) -> Failed:
    return Failed("runner_offline", f"The runner {runner.name} {cause}, so nothing was done. Ask the operator to look.")


def ask(runner: Runner, errand: RunnerRequest) -> tuple[Capability, Reply]:
    """Give an order that needs no record of its own. Raises `Broken`."""
    capability, order = _order(runner, errand)
    line = link.to(runner.address, runner.certificate)
    return capability, line.converse(order, errand)


def dispatch(runner: Runner, errand: RunnerRequest, source: str = "") -> Report:
    """Give an order with an effect. Raises `Failed` if it was not sent, and `Uncertain` without a true receipt."""
    try:
        capability, order = _order(runner, errand)
        line = link.to(runner.address, runner.certificate)
    except RunnerError as cause:
        raise offline(runner, cause) from cause
    try:
        sent = _enter(runner, capability, errand.action, source)
    except BaseException:
        line.release()
        raise
    try:
        return accept(sent, line.converse(order, errand))
    except RunnerError as cause:
        message = f"The runner {runner.name} {cause}, so the action may have had its effect. Its receipt will tell."
        raise Uncertain("no_receipt", message) from cause


def accept(sent: Dispatch, reply: Reply) -> Report:
    """The report, once the receipt shows that it is the runner's word on this very order. Raises `Broken`."""
    receipt = receipt_in(reply, Capability.model_validate_json(sent.capability))
    report = report_in(reply)
    assert reply.receipt
    if sent.seq is None:
        _note_receipt(sent, receipt, signing.digest(reply.receipt.text))
    return report


def receipt_in(reply: Reply, capability: Capability) -> Receipt:
    if reply.receipt is None:
        raise RunnerError("gave no receipt")
    receipt = signing.verified(Receipt, reply.receipt, capability.runner)
    if receipt is None or receipt.capability != capability or receipt.report != signing.digest(reply.report):
        raise RunnerError("gave a receipt that does not match")
    return receipt


def report_in(reply: Reply) -> Report:
    try:
        return Report.model_validate_json(reply.report)
    except ValueError as error:
        raise RunnerError("sent a report that makes no sense") from error


def _order(runner: Runner, errand: RunnerRequest) -> tuple[Capability, Order]:
    job, action = errand.job.model_dump_json() if errand.job else "", errand.action
    capability = Capability(
        step=errand.step,
        runner=runner.key,
        # A revocation has advanced the epoch here, and names the one that it ends.
        epoch=runner.epoch - (errand.step is Step.REVOKE),
        seat=action.seat.name if action else "",
        tool=action.tool if action else "",
        action=action.id if action else "",
        digest=signing.digest(job),
        nonce=secrets.token_hex(32),
        expires=int(time.time()) + CAPABILITY_SECONDS,
        start=errand.start,
    )
    try:
        key = signing.load_key(runner.key_file)
    except FileNotFoundError:
        raise RunnerError(
            "has lost its key on this console (revoke it, start it with --pair, and pair it again)"
        ) from None
    return capability, Order(capability=signing.sign(capability, key), job=job)


@transactional
def _enter(runner: Runner, capability: Capability, action: Action | None, source: str) -> Dispatch:
    assert action
    # Asked again while no revocation can commit.
    if usable(runner.name).epoch != runner.epoch:
        raise Failed("target_changed", "The runner was paired again meanwhile, so nothing was done. Resend.")
    facts = capability.model_dump(mode="json", include={"step", "epoch", "digest", "nonce"})
    lifecycle.note(action, EventName.RUNNER_ORDERED, Actor.CONSOLE, {"runner": runner.name, **facts})
    text = capability.model_dump_json()
    return Dispatch.objects.create(runner=runner, action=action, nonce=capability.nonce, capability=text, source=source)


@transactional
def _note_receipt(sent: Dispatch, receipt: Receipt, digest: str) -> None:
    assert sent.action
    fast_queries.update(Dispatch, {"id": sent.id}, {"seq": receipt.seq, "receipt": digest})
    facts = {"runner": sent.runner.name, "nonce": sent.nonce, "receipt": receipt.seq, "sha256": digest}
    lifecycle.note(sent.action, EventName.RUNNER_RECEIPT, Actor.CONSOLE, facts)
