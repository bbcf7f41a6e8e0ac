"""Waits for a page's navigation and requests to settle after an action, so that the agent sees the loaded page."""

import asyncio
import time
from functools import partial
from typing import Any

from playwright.async_api import CDPSession, Page, Request

LOAD_SECONDS = 15
ANSWER_SECONDS = 10
# Images, and requests made by scripts, may never end.
EXTRAS_SECONDS = 2
POLL_SECONDS = 0.01

# How long the page is given after each event of its main frame.
_WAIT_AFTER_EVENT = {
    "Page.frameRequestedNavigation": 1,
    "Page.frameStartedLoading": LOAD_SECONDS,
    "Page.domContentEventFired": EXTRAS_SECONDS,
    "Page.frameStoppedLoading": 0,
}


class Activity:
    def __init__(self, page: Page, session: CDPSession) -> None:
        self._page, self._session = page, session
        # While a page waits for its successor, Chromium answers no question about it.
        self.awaits_document = False
        self._patient_until = 0.0
        self._requests: set[Request] = set()

    async def watch(self) -> None:
        main = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        for name, seconds in _WAIT_AFTER_EVENT.items():
            self._session.on(name, partial(self._heard, main, seconds))
        self._page.on("request", self._began)
        self._page.on("requestfinished", self._ended)
        self._page.on("requestfailed", self._ended)
        await self._session.send("Page.enable")

    async def settle(self) -> bool:
        """Wait for the page. False if its document had not arrived at the limit, and loading was stopped."""
        began = time.monotonic()
        # Once the page has answered this, the events that the action caused have arrived.
        answer = asyncio.ensure_future(self._session.send("Page.enable"))
        await asyncio.wait([answer], timeout=EXTRAS_SECONDS)
        answer.cancel()
        while (now := time.monotonic()) < began + LOAD_SECONDS:
            if now > self._patient_until and (not self._requests or now > began + EXTRAS_SECONDS):
                break
            await asyncio.sleep(POLL_SECONDS)
        self._requests.clear()
        if not self.awaits_document:
            return True
        await self._session.send("Page.stopLoading")
        return False

    def _heard(self, main: str, seconds: float, event: dict[str, Any]) -> None:
        if event.get("frameId", main) == main:
            self.awaits_document = seconds == LOAD_SECONDS
            self._patient_until = time.monotonic() + seconds

    def _began(self, request: Request) -> None:
        if request.resource_type in ("fetch", "xhr"):
            self._requests.add(request)

    def _ended(self, request: Request) -> None:
        self._requests.discard(request)
