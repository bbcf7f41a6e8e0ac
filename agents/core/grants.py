"""Creates, lists and revokes grants. A grant extends an approval to similar actions for the rest of one run."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents.core import lifecycle, pubsub
from agents.core.pubsub import Topic
from agents.errors import NotFound
from agents.models import Action, Grant, Run
from agents.policy.decisions import Ask, with_implied
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

LIFETIME = timedelta(hours=8)


def active() -> QuerySet[Grant]:
    return Grant.objects.filter(expires__gt=timezone.now(), run__ended=None).select_related("run__seat")


def held_by(run: Run) -> frozenset[Ask]:
    return with_implied(Ask(*pair) for pair in active().filter(run_id=run.id).values_list("source", "scope"))


@transactional
def create(action: Action, asks: Iterable[Ask]) -> None:
    for ask in sorted(asks):
        grant = Grant.objects.create(
            run_id=action.run_id, source=ask.source, scope=ask.scope, expires=timezone.now() + LIFETIME
        )
        lifecycle.note(action, EventName.GRANT_CREATED, Actor.OPERATOR, _described(grant, "grant"))
    pubsub.publish(Topic.SEATS)


@transactional
def revoke(grant_id: str) -> None:
    grant = active().filter(id=grant_id).first()
    if grant is None:
        raise NotFound("no_such_grant", "That grant has ended or never existed. See `seatwarden seat grants`.")
    payload = _described(grant, "revoke")
    record(EventName.GRANT_REVOKED, actor=Actor.OPERATOR, seat=grant.run.seat.name, run=grant.run_id, payload=payload)
    grant.delete()
    pubsub.publish(Topic.SEATS)


def _described(grant: Grant, verb: str) -> dict[str, str]:
    return {"summary": f"{verb} {grant.scope}", "grant": grant.id, "source": grant.source, "scope": grant.scope}
