"""For properties of the form "refused, or else right", which would also hold if everything were refused."""

from contextlib import contextmanager

from hypothesis import HealthCheck, reject, settings

mostly_refused = settings(suppress_health_check=[HealthCheck.filter_too_much])


@contextmanager
def unless_refused(*refusals):
    """A refused input does not count as an example, and Hypothesis fails a test that is left with none."""
    try:
        yield
    except refusals:
        reject()
