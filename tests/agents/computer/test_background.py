import threading
from contextlib import closing

import pytest

from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.errors import Failed
from agents.policy.decisions import Verdict
from agents.tools.browser.browser import Browser
from agents.tools.browser.perimeter import Perimeter
from tests.support.computers import html
from tests.support.consoles import until
from tests.support.sites import site
from vault.redactor import Redactor

PAGE = """<form><input name=email><input name=password type=password></form>
<link rel=preconnect href=https://guessed.test><img src=http://image.test/a><iframe src=http://frame.test/a></iframe>
<img src=http://denied.test/a><script>new WebSocket("ws://socket.test/a")
new Worker(URL.createObjectURL(new Blob(["fetch('http://worker.test/a')"])))</script>"""
WANTED = {"http://image.test/a", "http://frame.test/a", "http://worker.test/a", "socket.test:80"}


def judge(touch):
    return Verdict.DENY if "denied.test" in touch.target else Verdict.ALLOW


def test_only_what_a_page_asks_for_and_no_rule_denies_leaves_the_browser(tmp_path):
    # With an operator's proxy set, all that is bound for a public host arrives there, and no name is looked up.
    with site() as outside, site({"/": html(PAGE)}) as own, site(tls=True) as untrusted:
        reach = Reach(private_hosts=(own.host, untrusted.host), proxy=outside.url)
        with closing(Browser(tmp_path, Perimeter(judge, reach), Redactor, threading.Event())) as browser:
            browser.go_to(parse_url(own.url), "")
            until(lambda: {seen.target for seen in outside.requests} >= WANTED)
            # A bad certificate makes Chromium look for a captive portal.
            with pytest.raises(Failed, match="ERR_CERT"):
                browser.go_to(parse_url(untrusted.url), "")

        assert {seen.target for seen in outside.requests} == WANTED
