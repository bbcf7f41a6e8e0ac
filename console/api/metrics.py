"""The Prometheus `/metrics` endpoint. Figures are read from the database on request, so they cover every process."""

from collections.abc import Iterator

from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from agents.core import actions, installation
from agents.gate import approvals
from audit import verify
from console.workers.overview import overview
from vault import store


class MetricsCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        work, chain = overview(), verify.state()
        for name, meaning, value in (
            ("workers", "Worker processes that are alive.", len(work.workers)),
            ("broker_up", "Whether the broker answers.", not work.broker_problem),
            ("approvals_pending", "Actions that wait for the operator.", approvals.pending().count()),
            ("actions_unknown", "Actions whose outcome the operator has yet to settle.", actions.unsettled().count()),
            ("stopped", "Whether the operator has stopped everything.", installation.current().stopped),
            ("vault_sealed", "Whether the vault is sealed.", store.sealed()),
            ("audit_intact", "Whether no check has found a fault in the chain.", chain.ok),
            ("audit_unsigned_events", "Events newer than the latest checkpoint.", chain.last - chain.signed),
        ):
            yield GaugeMetricFamily(f"seatwarden_{name}", meaning, value)
        yield CounterMetricFamily("seatwarden_audit_events", "Events ever recorded.", chain.last)
        for name, meaning, values in (
            ("actions_queued", "Actions that wait for a thread.", {each.lane: each.queued for each in work.queues}),
            ("actions_running", "Actions being executed.", {each.lane: each.running for each in work.queues}),
            ("lane_workers", "Workers that serve the lane.", {each.lane: each.workers for each in work.queues}),
        ):
            family = GaugeMetricFamily(f"seatwarden_{name}", meaning, labels=["lane"])
            for lane, count in values.items():
                if count is not None:
                    family.add_metric([lane], count)
            yield family


def reply() -> HttpResponse:
    return HttpResponse(generate_latest(MetricsCollector()), content_type=CONTENT_TYPE_LATEST)
