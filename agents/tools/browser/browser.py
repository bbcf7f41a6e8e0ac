"""A synchronous interface to one run's browser. Every call has a time limit, and a browser that hangs is closed."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from playwright.async_api import Error

from agents import ids
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url
from agents.errors import Failed, Refused
from agents.policy.touches import Touch
from agents.tools.browser import interactions
from agents.tools.browser.addresses import PageChanged
from agents.tools.browser.chromium import fresh_page
from agents.tools.browser.interactions import Target
from agents.tools.browser.outline import Element
from agents.tools.browser.page_load import ANSWER_SECONDS, EXTRAS_SECONDS, LOAD_SECONDS
from agents.tools.browser.perimeter import Perimeter
from agents.tools.browser.tab import PageSnapshot, Tab
from agents.tools.browser.takeover import Takeover
from agents.tools.computer_access import ComputerLost, Gesture, PageDialog
from vault.redactor import Redactor

START_SECONDS = 60
# The live view asks again soon, so it does not wait long for one frame.
WATCH_SECONDS = 3
EXTRA_LOOKS = 2

T = TypeVar("T")
Work = Coroutine[Any, Any, T]
Cookies = list[Any]

_AGAIN = "Start again with browser.open."


class Browser:
    _tab: Tab

    def __init__(
        self, home: Path, perimeter: Perimeter, redactor: Callable[[], Redactor], cancelled: threading.Event
    ) -> None:
        self.id = ids.new()
        self.perimeter = perimeter
        # That of the action whose turn it is.
        self.cancelled = cancelled
        # The page as the agent was last shown it.
        self.last_shown: PageSnapshot | None = None
        self._takeover: Takeover | None = None
        self._closing = asyncio.Event()
        started: Future[None] = Future()
        living = self._live(home, redactor, started)
        self._thread = threading.Thread(target=asyncio.run, args=(living,), name="browser", daemon=True)
        self._thread.start()
        try:
            started.result(START_SECONDS)
        except Exception as error:
            # One that starts late must not stay open with no owner.
            self.close()
            cause = str(error).partition("\n")[0] or "it took too long"
            raise Failed("no_browser", f"Chromium did not start ({cause}). Run `seatwarden doctor`.") from error

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() and not (self._tab.crashed or self._tab.page.is_closed())

    @property
    def url(self) -> str:
        return self._tab.page.url

    def clean(self, text: str) -> str:
        return self._tab.clean(text)

    def quotable(self, touch: Touch) -> Touch:
        """A decision quotes its target, and a form may have put what the operator typed into the address's query."""
        address, mark, query = touch.target.partition("?")
        target = address + mark + self._tab.private.mask(query)
        return (
            touch if target == touch.target else replace(touch, target=target, aliases=(touch.target, *touch.aliases))
        )

    def go_to(self, url: Url, fragment: str) -> int:
        return self._call(interactions.go_to(self._tab, url, fragment), LOAD_SECONDS + ANSWER_SECONDS)

    def go_back(self) -> None:
        self._call(interactions.go_back(self._tab))

    def scroll(self, screens: float) -> None:
        self._call(interactions.scroll(self._tab, screens))

    def click(self, target: Target, confirm: bool) -> None:
        self._call(interactions.click(self._tab, target, confirm))

    def fill(self, target: Target, text: str, secrets: dict[str, str]) -> None:
        self._call(
            interactions.fill_with_secrets(self._tab, target, text, secrets)
            if secrets
            else interactions.fill(target, text)
        )

    def select(self, target: Target, option: str) -> None:
        self._call(interactions.select(target, option))

    def press(self, target: Target, key: str) -> None:
        self._call(interactions.press(self._tab, target, key))

    def locate(self, ref: str) -> tuple[PageSnapshot, Element, Target]:
        if self._tab.activity.awaits_document:
            raise Failed("page_loading", "Another page is loading. Wait for it with browser.read.")
        return self._call(interactions.locate(self._tab, ref))

    def observe(self) -> tuple[PageSnapshot, bytes]:
        """The page and a screenshot of it, once it has settled."""
        for _ in range(EXTRA_LOOKS):
            # A page that sends the browser straight on vanishes while it is being read.
            with suppress(PageChanged):
                return self._observe()
        return self._observe()

    def point_out(self, ref: str) -> bytes:
        return self._aside(self._tab.point_out(ref))

    def cookies(self) -> Cookies:
        return self._aside(self._tab.page.context.cookies())

    def add_cookies(self, cookies: Cookies) -> None:
        self._call(self._tab.page.context.add_cookies(cookies))

    def frame(self) -> bytes:
        if self._takeover:
            self._takeover.require_no_dialog()
        return self._aside(self._tab.frame(), WATCH_SECONDS)

    @property
    def dialog(self) -> PageDialog | None:
        return takeover.shown if (takeover := self._takeover) else None

    def take_over(self, on_change: Callable[[], None]) -> None:
        """`on_change` is called on the browser's thread whenever a dialog opens or closes, or something is blocked."""
        self._takeover = Takeover(self._tab, on_change)
        self.perimeter.on_blocked = on_change
        self.perimeter.set_operated(True)

    def hand_back(self) -> None:
        if self._takeover:
            with suppress(Failed):
                self._aside(self._takeover.end())
        self._takeover = None
        self.perimeter.set_operated(False)

    def operate(self, gesture: Gesture) -> None:
        self._aside(self._operated().operate(gesture))

    def answer_dialog(self, dialog_id: str, accept: bool, text: str | None) -> None:
        self._aside(self._operated().answer(dialog_id, accept, text))

    def close(self) -> None:
        with suppress(RuntimeError):  # its loop has ended already
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(ANSWER_SECONDS)

    async def _live(self, home: Path, redactor: Callable[[], Redactor], started: Future[None]) -> None:
        self._loop = asyncio.get_running_loop()
        # Calls that were given up fail later, unheard, and their messages may quote the page or the keyboard.
        self._loop.set_exception_handler(lambda *_: None)
        try:
            async with fresh_page(home, self.perimeter) as (page, session):
                self._tab = Tab(page, session, self.perimeter, redactor)
                await self._tab.activity.watch()
                started.set_result(None)
                await self._closing.wait()
        except Exception as error:
            if not started.done():
                started.set_exception(error)

    def _operated(self) -> Takeover:
        if self._takeover is None:
            raise Refused("not_in_control", "The agent has the screen. Take over first.")
        return self._takeover

    def _observe(self) -> tuple[PageSnapshot, bytes]:
        try:
            if not self._call(self._tab.activity.settle(), LOAD_SECONDS + EXTRAS_SECONDS + ANSWER_SECONDS):
                self.perimeter.note(f"The page was still loading after {LOAD_SECONDS} seconds, and was stopped.")
        finally:
            self._tab.confirming = False
        self.last_shown, image = self._call(self._tab.observe())
        return self.last_shown, image

    def _call(self, work: Work[T], seconds: float = ANSWER_SECONDS) -> T:
        future = self._submit(work)
        try:
            return Deadline(seconds, self.cancelled).result(future)
        except (Error, CancelledError):
            if self.alive:
                raise PageChanged from None
            lost = ComputerLost("browser_crashed", f"The browser crashed or was closed. {_AGAIN}")
        except Failed as problem:
            if future.done():
                raise
            cause = "The action was stopped" if self.cancelled.is_set() else "The page hangs or is too large to read"
            lost = ComputerLost(problem.code, f"{cause}, so the browser was closed. {_AGAIN}")
        self.close()
        raise lost

    def _aside(self, work: Work[T], seconds: float = ANSWER_SECONDS) -> T:
        """A call that is not the agent's. If the page does not answer, the browser is left as it is."""
        future = self._submit(work)
        try:
            return future.result(seconds)
        except (Error, CancelledError, TimeoutError):
            future.cancel()
            raise Failed("no_answer", "The page is loading, or does not answer. Try again.") from None

    def _submit(self, work: Work[T]) -> Future[T]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            raise ComputerLost("browser_crashed", f"The browser is closed. {_AGAIN}") from None
