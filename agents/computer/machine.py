"""One run's computer: its browser and desktop, the lock on them, and whether the operator has control.

This state is held in memory, and ends with the console's process.
"""

import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings

from agents.computer import logins
from agents.confine.sandbox.stage import remove_tree
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import Failed
from agents.models import Run
from agents.policy.decisions import Ask
from agents.states import Actor
from agents.tools.computer_access import Surface
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault.errors import VaultError

if TYPE_CHECKING:
    from agents.tools.browser.browser import Browser
    from agents.tools.screen.desktop import Desktop

logger = logging.getLogger(__name__)


def root_folder() -> Path:
    return Path(settings.HOME, "computers")


@dataclass(eq=False)
class Machine:
    run: Run
    browser: "Browser | None" = None
    desktop: "Desktop | None" = None
    # The one that the agent used last, which is the one that the operator sees.
    shown: Surface | None = None
    controlled: bool = False
    # The calls for help that were answered before the operator last took over, and so cannot end this takeover.
    helped_earlier: frozenset[str] = frozenset()
    # What the operator has answered by approving pages in this run.
    answered: frozenset[Ask] = frozenset()
    # The cookies as the vault last had them, or None if this run may not use the seat's logins.
    kept_cookies: list[Any] | None = None
    last_used: float = field(default_factory=time.monotonic)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def folder(self) -> Path:
        return root_folder() / self.run.id

    @property
    def screen(self) -> Surface | None:
        return next((each for each in (self.shown, self.browser, self.desktop) if each and each.alive), None)

    @property
    def _surfaces(self) -> "list[Browser | Desktop]":
        return [each for each in (self.browser, self.desktop) if each]

    @contextmanager
    def turn_within(self, seconds: float, cancelled: threading.Event | None = None) -> Iterator[None]:
        """Exclusive use. `cancelled` is the stop signal of the action that has it."""
        if not self._turn.acquire(timeout=seconds):
            raise Failed("busy", "An action is using the run's computer. Try again when it has ended.")
        try:
            for surface in self._surfaces:
                surface.cancelled = cancelled or threading.Event()
            yield
        finally:
            self.last_used = time.monotonic()
            self._turn.release()

    def new_folder(self) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.folder)).resolve()

    def pass_control(self, to_operator: bool, actor: Actor = Actor.OPERATOR) -> None:
        """Call it with the turn."""
        if self.controlled != to_operator:
            self._note_control(to_operator, actor)
            self.controlled = to_operator
            if self.browser and to_operator:
                self.browser.take_over(on_change=lambda: pubsub.publish(Topic.SEATS))
            elif self.browser:
                self.browser.hand_back()
            pubsub.publish(Topic.SEATS)

    def hand_back(self) -> None:
        """Call it with the turn."""
        self.save_logins()
        self.pass_control(to_operator=False)

    def save_logins(self) -> None:
        if self.kept_cookies is None or not (self.browser and self.browser.alive and logins.are_kept(self.run.seat)):
            return
        try:
            if (cookies := self.browser.cookies()) != self.kept_cookies:
                logins.save(self.run.seat, cookies)
                self.kept_cookies = cookies
        except (Failed, VaultError) as error:
            logger.warning("The logins of %s were not kept: %s", self.run.seat.name, error.message)

    def close(self) -> None:
        """Call it with the turn."""
        try:
            self.save_logins()
            self.pass_control(to_operator=False, actor=Actor.CONSOLE)
        finally:
            for surface in self._surfaces:
                surface.close()
            remove_tree(self.folder)
            pubsub.publish(Topic.SEATS)

    @transactional
    def _note_control(self, to_operator: bool, actor: Actor) -> None:
        event = EventName.CONTROL_TAKEN if to_operator else EventName.CONTROL_RELEASED
        summary = "take control of the screen" if to_operator else "hand the screen back"
        record(event, actor=actor, seat=self.run.seat.name, run=self.run.id, payload={"summary": summary})
