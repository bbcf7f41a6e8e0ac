import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

from audit.histogram import MAX_BARS
from bench.audit_data import fill
from console.pages.audit import index


def queries(rf, **asked):
    request = rf.get("/audit", asked)
    request.resolver_match = resolve("/audit")
    with CaptureQueriesContext(connection) as captured:
        assert b"audit-events" in index(request).content
    return len(captured)


@pytest.mark.parametrize("events", [200, 5000])
def test_the_audit_pages_queries_are_bounded_by_its_bars_whatever_the_rows(home, rf, events):
    fill(events)
    queries(rf)  # The first request also loads the vault.

    assert max(queries(rf, q="actor:seat"), queries(rf, q="actor:seat", before=2)) < 3 * MAX_BARS
