"""Agents whose every action leaves a mark that can be counted, and an operator who answers their cards.

They behave as careful clients do: a call with no reply is sent again with the same Idempotency-Key.
"""

import itertools
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum

import httpx

from tests.faults.drafting import Drafter
from tests.faults.launching import Launcher
from tests.support.consoles import checked

AGENTS = 8
LEDGER, END = "ledger.txt", "(end)"
# A command writes its mark to each, so a change set that was applied in part shows.
COMMAND_LEDGERS = ("first.txt", "second.txt", "third.txt")
MARK = re.compile(r"mark-[a-z]+-\d+-\d{5}")
UNFINISHED = ("pending", "queued", "running")
RETRY_SECONDS = 0.1
POLL_SECONDS = 1
POLICY = """
[[rule]]
name = "free requests"
decision = "allow"
tool = "web.request"
match = ["*/mark-allowed-*"]
even_if_tainted = true

[[rule]]
name = "the counter"
decision = "allow"
tool = "net.connect"
even_if_tainted = true
"""


class Fate(StrEnum):
    ALLOWED = "allowed"
    APPROVED = "approved"
    REFUSED = "refused"


@dataclass
class Deed:
    mark: str
    fate: Fate
    tool: str
    # The console's latest word on it. None until the call is acknowledged.
    action: dict | None = None


class Workload:
    def __init__(self, console, counter, seed):
        self.console, self.counter, self.seed = console, counter, seed
        self.deeds, self.surprises = [], []
        self.replies = self.refusals = 0
        self._ending, self._abandoned = threading.Event(), threading.Event()
        console.set_policy(POLICY)
        files = {LEDGER: END} | dict.fromkeys(COMMAND_LEDGERS, "")
        self.seats = [
            console.seat(files, preset="ask" if number % 2 else "autonomous", private_hosts=[counter.host])
            for number in range(AGENTS)
        ]
        self.launcher = Launcher(console, self._insist, counter)
        self.drafters = [Drafter(console, self._insist), self.launcher]

    def __enter__(self):
        self._threads = ThreadPoolExecutor(AGENTS + len(self.drafters) + 1)
        self._agents = [self._threads.submit(self._work, number) for number in range(AGENTS)]
        self._agents += [self._threads.submit(drafter.work, self._ending) for drafter in self.drafters]
        self._operator = self._threads.submit(self._answer_cards)
        return self

    def __exit__(self, *_):
        self._abandoned.set()
        self._threads.shutdown()

    def end(self):
        """Begin no more actions, and say whether every agent has the outcome of its last."""
        self._ending.set()
        self.check_running()
        return all(agent.done() for agent in self._agents)

    def check_running(self):
        for thread in (*self._agents, self._operator):
            if thread.done():
                thread.result()

    def _work(self, number):
        seat, choices = self.seats[number], random.Random(f"{self.seed}/{number}")
        for count in itertools.takewhile(lambda _: not self._ending.is_set(), itertools.count()):
            fate = choices.choice([Fate.APPROVED] * 3 + [Fate.REFUSED]) if number % 2 else Fate.ALLOWED
            mark = f"mark-{fate}-{number}-{count:05}"
            tool, args = choices.choice(self._calls(mark))
            self.deeds.append(deed := Deed(mark, fate, tool))
            call = {"json": {"tool": tool, "args": args, "wait": 0}, "headers": {"Idempotency-Key": mark}}
            deed.action = checked(self._insist(seat.api, "POST", "/actions", **call))
            while deed.action["status"] in UNFINISHED:
                path = f"/actions/{deed.action['id']}"
                deed.action = checked(self._insist(seat.api, "GET", path, params={"wait": POLL_SECONDS}))

    def _calls(self, mark):
        return [
            ("files.edit", {"path": LEDGER, "old": END, "new": f"{mark}\n{END}"}),
            ("shell.run", {"command": f"echo {mark} | tee -a {' '.join(COMMAND_LEDGERS)}"}),
            ("web.request", {"method": "POST", "url": f"{self.counter.url}/{mark}"}),
        ]

    def _answer_cards(self):
        while not self._abandoned.wait(RETRY_SECONDS):
            for card in checked(self._insist(self.console.api, "GET", "/approvals"))["items"]:
                decision = "deny" if Fate.REFUSED in MARK.search(str(card["args"]))[0] else "approve"
                answer = {"decision": decision, "digest": card["digest"]}
                reply = self._insist(self.console.api, "POST", f"/approvals/{card['id']}", json=answer)
                # The first answer counted, though its reply was lost.
                if reply.status_code != httpx.codes.CONFLICT:
                    checked(reply)

    def _insist(self, client, method, path, once=False, **request):
        """With `once`, a request that fails is not sent again."""
        while not self._abandoned.is_set():
            try:
                reply = client.request(method, path, **request)
            except httpx.TransportError:
                pass
            else:
                self.replies += 1
                if not reply.is_server_error:
                    return reply
                if reply.status_code == httpx.codes.SERVICE_UNAVAILABLE:
                    self.refusals += 1
                else:
                    self.surprises.append(f"{method} {path}: {reply.text}")
            self._abandoned.wait(RETRY_SECONDS)
            if once:
                return None
        raise TimeoutError(f"{method} {path} was never answered")
