"""Pairs, moves, revokes and removes runners.

A revocation takes effect when it commits, whether or not the runner has received it.
"""

import re
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db.models import QuerySet
from django.utils import timezone

from agents.confine.egress.hosts import parse_host
from agents.core import runs, seats
from agents.core.runners import Runner
from agents.errors import Conflict, Invalid
from agents.models import Action, Run, Seat
from agents.remote import orders, polling
from agents.remote.link import CONNECT_SECONDS, Link, RunnerError
from agents.runner import signing
from agents.runner.messages import DEFAULT_PORT, Pairing
from agents.runner.pairing import ConsoleClaim, Exchange, RunnerClaim
from agents.states import Actor, Undo
from audit.events import EventName
from audit.transaction import after_commit, transactional

_REFUSALS = {
    "wrong": "The code is wrong, or something stands between the two machines. Check the code and the address.",
    "closed": "The runner's code is used, expired or out of tries. Start the runner again with --pair for a new one.",
}


def listed() -> QuerySet[Runner]:
    return Runner.objects.order_by("name")


def pinned(runner: Runner) -> QuerySet[Seat]:
    return seats.listed().filter(runner=runner.name)


def pair(name: str, address: str, code: str) -> Runner:
    """The name of a revoked runner may be used again, and its seats then work there."""
    if not seats.NAME.fullmatch(name):
        raise Invalid("bad_name", "name: use up to 64 letters, digits, dots, dashes and underscores, such as laptop.")
    address, code = _address(address), re.sub(r"[ -]", "", code)
    if not re.fullmatch(r"[0-9]{6}", code):
        raise Invalid("bad_code", "code: give the six digits that `seatwarden runner serve` printed.")
    _require_free(name)
    key = Ed25519PrivateKey.generate()
    try:
        certificate, claim = _exchange(address, code, signing.public(key))
    except Conflict as refusal:
        facts = {"address": address, "reason": refusal.code}
        polling.note(Runner(name=name), EventName.RUNNER_PAIRING_FAILED, Actor.OPERATOR, "fail to pair", **facts)
        raise
    _store(name, address, certificate, claim, key)
    return polling.visit(name)


def move(name: str, address: str) -> Runner:
    """Look for the runner at another address. Its certificate stays pinned."""
    _move(name, _address(address))
    return polling.visit(name)


def revoke(name: str) -> Runner:
    _revoke(name)
    return polling.visit(name)


@transactional
def remove(name: str) -> None:
    """With its key gone nobody can give the runner an order, even if it never heard of its revocation."""
    runner = orders.find(name)
    if not runner.revoked:
        raise Conflict("not_revoked", f"The runner {name} is paired. Revoke it first.")
    if seat := pinned(runner).first():
        raise Conflict("has_seats", f"The seat {seat.name} is pinned to {name}. Move it or retire it first.")
    _drop_orders(runner)
    polling.note(runner, EventName.RUNNER_REMOVED, Actor.OPERATOR, "remove", acknowledged=bool(runner.acknowledged))
    # `runner.delete()` would clear the id of an instance that is shared, even if the commit then failed.
    Runner.objects.filter(id=runner.id).delete()
    after_commit(lambda: runner.key_file.unlink(missing_ok=True))


def _address(text: str) -> str:
    host = parse_host(text.strip())
    return str(host) if host.port else f"{host}:{DEFAULT_PORT}"


def _require_free(name: str) -> None:
    # Names are file names too, and some file systems ignore case.
    taken = Runner.objects.filter(name__iexact=name).first()
    if taken and not (taken.revoked and taken.name == name):
        raise Conflict("name_taken", f"There is a runner called {taken.name}. Revoke it first, or pick another name.")


def _exchange(address: str, code: str, key: str) -> tuple[str, RunnerClaim]:
    try:
        link = Link(address)
        try:
            exchange = Exchange("console", code, link.certificate)
            exchange.agree(_turn(link, exchange.opening))
            claim = exchange.believed(RunnerClaim, _turn(link, exchange.vouch(ConsoleClaim(key=key))))
        finally:
            link.close()
    except (RunnerError, ValueError) as error:
        cause = error if isinstance(error, RunnerError) else "did not answer as a runner does"
        message = f"The runner {cause}. Check that `seatwarden runner serve` runs there, with a --host in reach."
        raise Conflict("runner_offline", message) from error
    if claim is None:
        raise Conflict("code_wrong", _REFUSALS["wrong"])
    return link.certificate, claim


def _turn(link: Link, ours: Pairing) -> Pairing:
    link.send(ours)
    theirs = Pairing.model_validate_json(link.receive(3 * CONNECT_SECONDS) or "")
    if theirs.refusal:
        raise Conflict(f"code_{theirs.refusal}", _REFUSALS[theirs.refusal])
    return theirs


@transactional
def _store(name: str, address: str, certificate: str, claim: RunnerClaim, key: Ed25519PrivateKey) -> None:
    _require_free(name)
    earlier = Runner.objects.filter(name=name).first()
    facts: dict[str, Any] = {"address": address, "certificate": certificate, "key": claim.key, "epoch": claim.epoch}
    runner = Runner(id=earlier.id if earlier else None, name=name, receipts=claim.seq, head=claim.head, **facts)
    runner.save()
    if earlier and earlier.key != claim.key:
        # Another machine has taken the name, and knows nothing of these orders.
        _drop_orders(runner)
    # The chain is followed afresh from here, even if the runner has lost receipts that it once gave.
    runner.dispatches.filter(seq__gt=claim.seq).update(seq=claim.seq)
    _end_runs(runner)
    polling.note(runner, EventName.RUNNER_PAIRED, Actor.OPERATOR, "pair", **facts)
    signing.save_key(runner.key_file, key)


@transactional
def _move(name: str, address: str) -> None:
    runner = orders.find(name)
    Runner.objects.filter(id=runner.id).update(address=address)
    polling.note(runner, EventName.RUNNER_MOVED, Actor.OPERATOR, "move", address=address)


@transactional
def _revoke(name: str) -> None:
    runner = orders.find(name)
    if not runner.revoked:
        Runner.objects.filter(id=runner.id).update(revoked=timezone.now(), epoch=runner.epoch + 1)
        polling.note(runner, EventName.RUNNER_REVOKED, Actor.OPERATOR, "revoke", epoch=runner.epoch + 1)
        _end_runs(runner)


def _drop_orders(runner: Runner) -> None:
    Action.objects.filter(dispatches__runner=runner, undo=Undo.POSSIBLE).update(undo=Undo.DROPPED)
    runner.dispatches.all().delete()


def _end_runs(runner: Runner) -> None:
    """What was granted or requested was meant for the runner as it was."""
    for run in Run.objects.filter(seat__runner=runner.name, ended=None).select_related("seat"):
        runs.end(run, Actor.CONSOLE)
