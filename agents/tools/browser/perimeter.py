"""The egress proxy of one browser, which decides the hosts that it may reach.

The tab may navigate only to approved hosts, and every connection passes through the proxy. A page could forward
whatever is typed into it, so after a secret is typed only that secret's hosts can be reached, until the next
`browser.open`.
"""

import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from agents.confine.egress.addresses import check_without_dns, is_in_draft
from agents.confine.egress.hosts import Host, host_touch
from agents.confine.egress.proxy import Proxy
from agents.confine.egress.urls import Url, parse_url
from agents.confine.reach import Reach
from agents.errors import Problem, Refused
from agents.policy.decisions import Verdict
from agents.policy.touches import Effect
from agents.tools.browser.addresses import OPEN, visit
from agents.tools.computer_access import Judge
from vault.bindings import Bindings

MAX_NOTES = 10
MAX_BLOCKED = 3
# Word of a page's request may arrive after its connection does.
NOTICE_SECONDS = 5
MAX_ORIGIN_LENGTH = 1000

_UNTIL_OPENED = "Other hosts can be reached again after the next browser.open."


class Perimeter(Proxy):
    def __init__(self, judge: Judge, reach: Reach) -> None:
        super().__init__((), reach)
        self.judge = judge
        # A login may pass through hosts that nobody approved, so the operator is held only by the floor and deny rules.
        self.operated = False
        # The latest reason why a page did not load, and why a connection was not made.
        self.stopped: Refused | None = None
        self.unreached: Problem | None = None
        # The secrets that have been typed since a page was last opened, by name.
        self.secrets: Mapping[str, Bindings] = {}
        # When the seat's standing was last read, and whether it was barred then.
        self._standing = (0.0, False)
        # Where the tab has been. The operator's visits count only until they hand back.
        self._visited: set[Host] = set()
        self._visited_by_operator: set[Host] = set()
        self._wanted: set[Host] = set()
        self._noticed = threading.Condition()
        self._notes: list[str] = []
        # What was blocked since the operator took over, in words for them, and what to call when that grows.
        self.blocked: tuple[str, ...] = ()
        self.on_blocked: Callable[[], None] = lambda: None

    def listen(self) -> str:
        """Start serving, and return the proxy's URL."""
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self.run, args=(listener,), name="egress", daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def set_operated(self, operated: bool) -> None:
        self.operated, self.blocked = operated, ()
        self._visited_by_operator.clear()
        self._drop_unbound()

    def set_barred(self, barred: bool, as_of: float) -> None:
        """A page's scripts run on between actions. While its seat may not act, only the operator's use gets out."""
        # The sweep may have read a pause just before it ended, and report it after an action has begun.
        self._standing = max(self._standing, (as_of, barred))
        if self._barred:
            self.drop_connections(lambda host: True)

    def keep_in(self, secrets: Mapping[str, Bindings]) -> None:
        """Call it before the page is given them."""
        self.secrets = {**self.secrets, **secrets}
        self._drop_unbound()

    def forget_secrets(self) -> None:
        """Call it once the page that had them is gone."""
        with self._noticed:
            # What that page sent as it went may still be on its way to the proxy.
            self._wanted.clear()
        self.secrets = {}

    def approves(self, url: Url) -> bool:
        return self.judge(visit(url)) is Verdict.ALLOW

    def lets_tab_load(self, address: str) -> bool:
        try:
            self._require_standing()
            url = parse_url(address)
            check_without_dns(url.endpoint, self.reach)
            verdict = self.judge(visit(url))
            if verdict is Verdict.DENY:
                raise Refused("denied", f"Policy denies {url}.")
            if name := self._secret_kept_from(url.endpoint, secure=url.is_secure):
                raise Refused("host_not_bound", f"It could take the secret {name} to {url}. Use browser.open.")
            if verdict is Verdict.ASK and not self.operated:
                raise Refused("navigation_stopped", f"{url} is not approved. To go there, use browser.open.")
        except Refused as problem:
            self.stopped = Refused(problem.code, f"A navigation was stopped. {problem.message}")
            self.note(self.stopped.message)
            self.tell_operator(self.stopped.message)
            return False
        (self._visited_by_operator if self.operated else self._visited).add(url.endpoint)
        self.expect(address)
        return True

    def expect(self, address: str) -> None:
        """Take note that a page has asked for this http or WebSocket address."""
        with suppress(Refused), self._noticed:
            self._wanted.add(parse_url(re.sub("^ws", "http", address)[:MAX_ORIGIN_LENGTH]).endpoint)
            self._noticed.notify_all()

    def admit(self, host: Host) -> None:
        """A page may load its parts from any public host that no rule denies, but from no unapproved private one."""
        # Chromium makes requests of its own from the run's profile too, such as its check for a captive portal.
        with self._noticed:
            if not self._noticed.wait_for(lambda: host in self._wanted, NOTICE_SECONDS):
                raise Refused("not_wanted", f"No page has asked for {host}.")
        self._require_standing()
        if name := self._secret_kept_from(host):
            raise Refused("host_not_bound", f"It could take the secret {name} to {host}. {_UNTIL_OPENED}")
        verdict = self.judge(replace(host_touch(OPEN, host), effect=Effect.FETCH, outward=False))
        if verdict is Verdict.DENY:
            raise Refused("denied", f"Policy denies {host}.")
        visited = host in self._visited or host in self._visited_by_operator
        if verdict is Verdict.ASK and str(host) in self.reach.private_hosts and not visited:
            raise Refused("not_approved", f"{host} is private and not approved. Open it once with browser.open.")
        # A draft's pages are the agent's own, so they could send whatever it has read.
        if verdict is Verdict.ASK and not visited and not self.operated and self._has_been_in_draft:
            raise Refused("not_approved", f"A page of the draft may not reach {host} until browser.open has.")

    def turned_away(self, host: Host, problem: Problem) -> None:
        if host in self._wanted:
            self.unreached = problem
            self.note(f"A request from the page was not sent. {problem.message}")

    def note(self, text: str) -> None:
        """Keep something for the agent's next result. What happens under the operator's hands is not passed on."""
        if not self.operated and text not in self._notes and len(self._notes) < MAX_NOTES:
            self._notes.append(text)

    def tell_operator(self, text: str) -> None:
        """Say why a click of theirs led nowhere."""
        if self.operated and text not in self.blocked:
            self.blocked = (*self.blocked, text)[-MAX_BLOCKED:]
            self.on_blocked()

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def _secret_kept_from(self, host: Host, *, secure: bool = True) -> str:
        """Chromium itself keeps a secure page's parts off plain HTTP, so only a navigation can be insecure."""
        (port,) = host.ports
        secure = secure and not is_in_draft(host, self.reach)
        unbound = (name for name, bound in self.secrets.items() if not (secure and bound.reaches(host.name, port)))
        return "" if self.operated else next(unbound, "")

    def _drop_unbound(self) -> None:
        self.drop_connections(lambda host: bool(self._secret_kept_from(host)))

    @property
    def _has_been_in_draft(self) -> bool:
        return any(is_in_draft(host, self.reach) for host in (*self._visited, *self._wanted))

    @property
    def _barred(self) -> bool:
        return self._standing[1] and not self.operated

    def _require_standing(self) -> None:
        if self._barred:
            raise Refused("paused", "The seat was paused at the time.")
