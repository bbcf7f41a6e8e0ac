"""Stores and lists how much each run's sandboxes have exchanged with each host."""

from collections.abc import Mapping

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.models import HostTraffic
from audit.transaction import transactional


def of(run_id: str) -> QuerySet[HostTraffic]:
    return HostTraffic.objects.filter(run_id=run_id).order_by("host")


@transactional
def add(run_id: str, counts: Mapping[str, tuple[int, int, int]]) -> None:
    """By host: requests or connections, bytes sent and bytes received."""
    for host, (requests, sent, received) in counts.items():
        more = {"requests": F("requests") + requests, "sent": F("sent") + sent, "received": F("received") + received}
        if not HostTraffic.objects.filter(run_id=run_id, host=host).update(**more, last=timezone.now()):
            HostTraffic.objects.create(run_id=run_id, host=host, requests=requests, sent=sent, received=received)
