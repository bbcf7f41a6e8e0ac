import threading

import pytest

from agents.confine.egress.messages import Body, Request
from agents.confine.egress.upstream import Upstream
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.errors import Failed
from tests.support.sites import Reply, site


def test_nothing_is_sent_for_a_client_that_left_while_the_host_was_being_reached():
    with site({"*": Reply()}) as host:
        request, reach = Request("DELETE", parse_url(host.url), (), Body()), Reach(private_hosts=(host.host,))
        with pytest.raises(Failed, match="nothing was sent"):
            Upstream(threading.Event()).ask(request, reach, repeatable=False, client_left=lambda: True)
    assert not host.requests
