"""Polls each runner for its status and receipts, and delivers a revocation that it has not yet acknowledged.

A poll may block on the network, so the sweep starts it on a separate thread.
"""

import logging
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Max, Q
from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.core.runners import Runner
from agents.errors import NotFound
from agents.remote import orders, receipts
from agents.remote.link import RunnerError, RunnerRequest
from agents.remote.models import Dispatch
from agents.runner.messages import Capability, StatusQuery, Step
from agents.states import UNFINISHED, Actor, Status, Undo
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

logger = logging.getLogger(__name__)

POLL_INTERVAL = timedelta(seconds=5)
# How long the console tries, ever less often, to tell a runner that it is revoked.
REVOCATION_RETRY_PERIOD = timedelta(days=7)
FORGET_AT_ONCE = 2000

_visiting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_visited: dict[str, datetime] = {}


def start_due() -> None:
    now = timezone.now()
    for runner in Runner.objects.filter(acknowledged=None).only("name", "revoked"):
        name = runner.name
        if is_due(runner, _visited.get(name), now) and not _visiting[name].locked():
            _visited[name] = now
            threading.Thread(target=_visit_and_end, args=[name], name=f"visit {name}", daemon=True).start()


def is_due(runner: Runner, visited: datetime | None, now: datetime) -> bool:
    rested = abs(now - visited) if visited else timedelta.max
    if runner.revoked:
        return now - runner.revoked < REVOCATION_RETRY_PERIOD and rested >= max(
            POLL_INTERVAL, (now - runner.revoked) / 100
        )
    return rested >= POLL_INTERVAL or receipts.awaited().filter(runner=runner).exists()


def visit(name: str) -> Runner:
    """The runner, as it is found to be now."""
    orders.find(name)
    with _visiting[name]:
        runner = orders.find(name)
        try:
            if not runner.revoked:
                _catch_up(runner)
            elif not runner.acknowledged:
                _deliver_revocation(runner)
        except RunnerError as cause:
            _set_trouble(runner, f"It {cause}.")
    return orders.find(name)


@transactional
def note(runner: Runner, event: EventName, actor: Actor, verb: str, **details: object) -> None:
    record(event, actor=actor, payload={"summary": f"{verb} runner {runner.name}", "runner": runner.name, **details})
    pubsub.publish(Topic.RUNNERS)


def _visit_and_end(name: str) -> None:
    try:
        # It may have been removed meanwhile.
        with suppress(NotFound):
            visit(name)
    except Exception:
        logger.exception("The visit to the runner %s failed", name)
    finally:
        connection.close()


def _catch_up(runner: Runner) -> None:
    known = runner.dispatches.aggregate(last=Max("seq"))["last"] or 0
    spent = _spent(runner)
    forget = tuple({Capability.model_validate_json(sent.capability).action for sent in spent})
    _, reply = orders.ask(runner, RunnerRequest(Step.STATUS, StatusQuery(after=runner.receipts, forget=forget)))
    report = orders.report_in(reply)
    if report.offer is None:
        raise RunnerError(f"refuses this console ({report.fault.code if report.fault else 'no reason given'})")
    _set_trouble(runner, "")
    if (offer := report.offer.model_dump()) != runner.offer:
        _change(runner, {"offer": offer}, EventName.RUNNER_CHANGED, "take the flags of", **offer)
    if not runner.broken:
        seq, head, broken = receipts.follow(runner, report, known)
        if broken:
            _change(runner, {"broken": broken}, EventName.RUNNER_CHAIN_BROKEN, "doubt the receipts of", reason=broken)
        if seq > runner.receipts:
            _change(runner, {"receipts": seq, "head": head})
        # A receipt is kept until the chain has been compared with it.
        spent = [sent for sent in spent if (sent.seq or 0) <= seq]
    if spent:
        transactional(Dispatch.objects.filter(id__in=[sent.id for sent in spent]).delete)()
    # Nothing can be redacted while the vault is sealed, and a receipt brings a result.
    if not store.sealed():
        receipts.settle(runner)


def _spent(runner: Runner) -> list[Dispatch]:
    """The orders of actions that are over and cannot be undone."""
    over = ~Q(action__undo__in=(Undo.POSSIBLE, Undo.BEGUN)) & ~Q(action__status__in=(*UNFINISHED, Status.UNKNOWN))
    return list(runner.dispatches.filter(Q(action=None) | over).order_by("id")[:FORGET_AT_ONCE])


def _deliver_revocation(runner: Runner) -> None:
    capability, reply = orders.ask(runner, RunnerRequest(Step.REVOKE))
    receipt = orders.receipt_in(reply, capability)
    columns = {"acknowledged": timezone.now(), "trouble": ""}
    _change(runner, columns, EventName.RUNNER_ACKNOWLEDGED, "confirm the revocation of", receipt=receipt.seq)


def _set_trouble(runner: Runner, trouble: str) -> None:
    if trouble and not runner.trouble:
        _change(runner, {"trouble": trouble}, EventName.RUNNER_OFFLINE, "lose", reason=trouble)
    elif runner.trouble and not trouble:
        _change(runner, {"trouble": ""}, EventName.RUNNER_ONLINE, "reach")
    elif trouble != runner.trouble:
        _change(runner, {"trouble": trouble})


@transactional
def _change(
    runner: Runner, columns: dict[str, Any], event: EventName | None = None, verb: str = "", **facts: Any
) -> None:
    # What was learnt of a runner says nothing of one that has been revoked or paired since.
    if Runner.objects.filter(id=runner.id, key=runner.key, epoch=runner.epoch).update(**columns):
        if event:
            note(runner, event, Actor.CONSOLE, verb, **facts)
        pubsub.publish(Topic.RUNNERS)
