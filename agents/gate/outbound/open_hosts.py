"""The hosts that `net.connect` has opened for one sandbox.

Under a rule or a grant, a host takes one action in a run, however many connections it gets. It stays open only while
policy, a grant or an approval for once still allows it.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host
from agents.core import actions, grants
from agents.errors import Refused, TooMany
from agents.gate import intent
from agents.gate.evaluation import Evaluation
from agents.gate.outbound import cards
from agents.gate.outbound.cards import Patience
from agents.gate.outbound.run_access import RunAccess, connect_args
from agents.gate.outbound.threads import with_database
from agents.models import Action
from agents.policy.decisions import Ask, Verdict
from agents.states import UNFINISHED, Status
from agents.tools.network import connect

# So that a program's own retries raise no second card after a no, and record no second denial.
REFUSAL_SECONDS = 60
MAX_HOSTS = 1000


@dataclass
class _Entry:
    turn: threading.Lock = field(default_factory=threading.Lock)
    # The action that opened the host, and when.
    action: Action | None = None
    opened: float = 0.0
    # What an approval for once has answered, and until when new connections may use it.
    answered: frozenset[Ask] = frozenset()
    answered_until: float = 0.0
    # The last refusal, with the decision that it was given under and the time until which it is repeated.
    refusal: Refused | None = None
    refused_under: object = None
    refused_until: float = 0.0

    def covers(self, judged: Evaluation, *, established: bool = False) -> bool:
        if self.action is None or judged.problem:
            return False
        if judged.decision.verdict == Verdict.ALLOW:
            return True
        # The host's own replies taint the run, which must not end the approval that let them in.
        asks = {ask for ask in judged.decision.asks if ask.source != "taint"}
        lasts = established or time.monotonic() < self.answered_until
        return bool(self.answered) and lasts and asks <= self.answered


class OpenHosts:
    def __init__(self, run_access: Callable[[], RunAccess]) -> None:
        self._run_access = run_access
        self._entries: dict[tuple[Host, Access], _Entry] = {}

    def open(self, host: Host, access: Access, patience: Patience, *, wait: bool = True) -> Action:
        """The action that opened the host. Connections that arrive together queue behind the first one's card."""
        entry = self._entry(host, access)
        if entry.action and entry.covers(self._run_access().connection(host, access)):
            return entry.action
        while not entry.turn.acquire(timeout=cards.LOOK_SECONDS):
            patience.check(f"reach {host}")
        try:
            judged = self._run_access().connection(host, access)
            if entry.action is None and judged.decision.verdict == Verdict.ALLOW:
                entry.action = with_database(_earlier_opening, judged.action)
            if entry.action and entry.covers(judged):
                return entry.action
            if entry.refusal and entry.refused_under == judged.decision and time.monotonic() < entry.refused_until:
                raise Refused(entry.refusal.code, entry.refusal.message)
            return self._ask(entry, host, access, patience, wait)
        finally:
            entry.turn.release()

    def is_ready(self, host: Host, access: Access) -> bool:
        """Whether opening the host would raise no card and wait for none."""
        judged = self._run_access().connection(host, access)
        if judged.decision.verdict == Verdict.ALLOW or self._entry(host, access).covers(judged):
            return True
        earlier = with_database(intent.awaited_duplicate, judged.action)
        return earlier is not None and not earlier.pending

    def stays_open(self, host: Host, access: Access) -> bool:
        entry = self._entries.get((host, access))
        return entry is not None and entry.covers(self._run_access().connection(host, access), established=True)

    def end_command(self, started: float) -> None:
        """Refusals, and approvals for once, end with the command that met them."""
        for entry in list(self._entries.values()):
            entry.refusal = None
            if entry.opened >= started:
                entry.answered_until = 0.0

    def _ask(self, entry: _Entry, host: Host, access: Access, patience: Patience, wait: bool) -> Action:
        action = cards.submit(self._run_access(), connect.TOOL.name, connect_args(host, access))
        if action.pending and not wait:
            raise cards.still_waiting(action.summary)
        action = cards.wait(action, UNFINISHED, patience)
        if action.awaited:
            patience.require_client()
            with_database(actions.mark_used, action)
        judged = with_database(RunAccess, action.run_id).connection(host, access)
        if action.status != Status.SUCCEEDED or judged.problem:
            refusal = Refused("denied", judged.problem.message) if judged.problem else cards.refusal_of(action)
            entry.refusal, entry.refused_under = refusal, judged.decision
            entry.refused_until = time.monotonic() + REFUSAL_SECONDS
            raise refusal
        # If policy still asks, no grant or rule came with the approval.
        once = action.approval and judged.decision.verdict == Verdict.ASK
        entry.answered = frozenset(Ask(**ask) for ask in action.decision["asks"]) if once else frozenset()
        entry.action, entry.opened = action, time.monotonic()
        entry.answered_until = entry.opened + grants.LIFETIME.total_seconds()
        return action

    def _entry(self, host: Host, access: Access) -> _Entry:
        if (host, access) not in self._entries and len(self._entries) >= MAX_HOSTS:
            for key, entry in list(self._entries.items()):
                if entry.action is None and not entry.turn.locked():
                    with suppress(KeyError):
                        del self._entries[key]
            if len(self._entries) >= MAX_HOSTS:
                raise TooMany("too_many_hosts", f"A sandbox may have {MAX_HOSTS:,} hosts open. Use fewer at a time.")
        return self._entries.setdefault((host, access), _Entry())


def _earlier_opening(like: Action) -> Action | None:
    """The action by which an earlier sandbox of the run opened the host. A draft's sandbox ends whenever it is idle."""
    same = Action.objects.filter(run_id=like.run_id, request_digest=like.request_digest, status=Status.SUCCEEDED)
    if (earlier := same.order_by("-id").first()) and earlier.awaited:
        actions.mark_used(earlier)
    return earlier
