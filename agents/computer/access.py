"""Gives one action access to its run's browser and desktop. Access is refused while the operator has control."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from django.conf import settings

from agents.computer import logins, options, pool
from agents.computer.machine import Machine
from agents.confine.reach import Reach
from agents.confine.sandbox.availability import obstacle
from agents.core import grants, policy_versions, pubsub, runs
from agents.core.lineage import Lineage
from agents.core.pubsub import Topic
from agents.errors import Failed, Refused
from agents.models import Action
from agents.policy.decisions import Ask, Request, Verdict
from agents.policy.judge import decide
from agents.policy.touches import Touch
from agents.states import Status
from agents.tools.computer_access import Judge
from vault import store

if TYPE_CHECKING:
    from agents.tools.browser.browser import Browser
    from agents.tools.browser.interactions import Target
    from agents.tools.screen.desktop import Desktop

# A worker can afford to queue. A request is resolved on one of the few threads that all seats share.
WORKER_WAIT_SECONDS = 90
REQUEST_WAIT_SECONDS = 2


@dataclass
class RunComputer:
    action: Action
    line: Lineage
    reach: Reach
    policy_version: int
    cancelled: threading.Event
    # How the gate puts an action's touches to policy.
    request: Callable[[Action, Lineage, tuple[Touch, ...]], Request]
    target: "Target | None" = None
    _grants: frozenset[Ask] | None = None

    @property
    def in_worker(self) -> bool:
        return self.action.status == Status.RUNNING

    @property
    def approved(self) -> bool:
        return bool(self.action.approval)

    @contextmanager
    def turn(self, *, start: bool = False) -> Iterator[None]:
        patience = WORKER_WAIT_SECONDS if self.in_worker else REQUEST_WAIT_SECONDS
        while True:
            machine = pool.machine_for(self.action.run) if start else self._machine()
            with machine.turn_within(patience, self.cancelled):
                if self.cancelled.is_set():
                    raise Failed("cancelled", "The operator stopped the action. Nothing was done.")
                # It may have been closed during the wait, as one is soon after its browser has crashed.
                if pool.find(self.action.run_id) is machine:
                    self.require_control()
                    yield
                    return

    def require_control(self) -> None:
        machine = pool.find(self.action.run_id)
        if machine and machine.controlled:
            raise Refused("operator_in_control", "The operator has taken over the screen. Wait with computer.help.")

    def end_takeover(self) -> None:
        machine = pool.find(self.action.run_id)
        if machine and machine.controlled:
            with machine.turn_within(WORKER_WAIT_SECONDS, self.cancelled):
                if self.action.id not in machine.helped_earlier:
                    machine.hand_back()

    def require_screen(self) -> None:
        machine = pool.find(self.action.run_id)
        if not (machine and machine.screen):
            raise _nothing_open()

    def browser(self, *, start: bool = False) -> "Browser":
        machine = self._machine()
        if not (machine.browser and machine.browser.alive):
            if not start:
                raise Failed("not_open", "No browser is open in this run, or it crashed. Use browser.open.")
            self._start_browser(machine)
        assert machine.browser
        machine.browser.perimeter.judge, machine.browser.perimeter.reach = self._judge(machine), self.reach
        # The gate lets no action of a barred seat get this far.
        machine.browser.perimeter.set_barred(False, time.monotonic())
        machine.shown = machine.browser
        return machine.browser

    def desktop(self, *, start: bool = False) -> "Desktop":
        machine = self._machine()
        if not (machine.desktop and machine.desktop.alive):
            if not start:
                raise Failed("not_open", "No desktop is open in this run. Use screen.open_app.")
            if found := obstacle(settings.HOME):
                raise Refused("no_sandbox", f"{found.reason} {found.fix}")
            from agents.tools.screen.desktop import Desktop

            machine.desktop = Desktop(machine.new_folder(), settings.HOME, self.cancelled)
            pubsub.publish(Topic.SEATS)
        machine.shown = machine.desktop
        return machine.desktop

    def apps(self) -> list[str]:
        own, *above = (options.of(seat).apps for seat in self.line.seats)
        return [app for app in own if all(app in theirs for theirs in above)]

    def adopt_approval(self) -> None:
        if self.approved:
            self._machine().answered |= {Ask(**ask) for ask in self.action.decision["asks"]}

    def taint(self, source: str) -> None:
        if not self.action.run.taint:
            runs.taint(self.action.run, source)

    def _machine(self) -> Machine:
        machine = pool.find(self.action.run_id)
        if machine is None:
            raise _nothing_open()
        self.require_control()
        return machine

    def _start_browser(self, machine: Machine) -> None:
        from agents.tools.browser.browser import Browser
        from agents.tools.browser.perimeter import Perimeter

        if machine.browser:
            machine.browser.close()
        # A run that another seat delegated may have no more than that seat, which is not signed in.
        if len(self.line.seats) == 1:
            # The run before this one may have ended only a moment ago.
            for other in pool.of_seat(self.action.seat):
                other.save_logins()
            machine.kept_cookies = logins.load(self.action.seat)
        perimeter = Perimeter(self._judge(machine), self.reach)
        machine.browser = Browser(machine.new_folder(), perimeter, store.redactor, self.cancelled)
        if machine.kept_cookies:
            machine.browser.add_cookies(machine.kept_cookies)
        pubsub.publish(Topic.SEATS)

    def _judge(self, machine: Machine) -> Judge:
        policy = policy_versions.compiled(self.policy_version)
        if self._grants is None:
            self._grants = grants.held_by(self.action.run)
        request = replace(self.request(self.action, self.line, ()), grants=self._grants | machine.answered)

        def judge(touch: Touch) -> Verdict:
            opening = replace(request, tool=touch.tool, args={"url": touch.target}, touches=(touch,))
            return decide(policy, opening).verdict

        return judge


def _nothing_open() -> Failed:
    return Failed("not_open", "Nothing is open in this run, or it was closed when idle. Start with browser.open.")
