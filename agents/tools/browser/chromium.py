"""Starts and stops one Chromium process.

It is controlled through a pipe, and reaches the network only through the run's egress proxy (`Perimeter`).
"""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error, Page, async_playwright

from agents.tools.browser import availability
from agents.tools.browser.perimeter import Perimeter
from agents.tools.computer_access import HEIGHT, WIDTH

CLOSE_SECONDS = 3

SWITCHES = (
    # Chromium resolves no name itself, so DNS prefetch asks nobody.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    # Chromium reads the first of these, and its headless shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--deny-permission-prompts",
)
# Only the run's profile is given the perimeter. Chromium's own background traffic is sent to a name with no address.
NOWHERE = "http://nowhere.invalid"
# Without this, Chromium goes to loopback and link-local addresses directly.
NO_BYPASS = "<-loopback>"
WITHOUT_WEBRTC = "delete globalThis.RTCPeerConnection; delete globalThis.webkitRTCPeerConnection"
POPUP_BLOCKED = "A popup was blocked: this browser has only one window. Look for a way that stays on the page."


@asynccontextmanager
async def fresh_page(home: Path, perimeter: Perimeter) -> AsyncIterator[tuple[Page, CDPSession]]:
    """A page in an off-the-record profile, which is never on disk and so cannot outlast even a crash."""
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(
            executable_path=availability.program(),
            args=SWITCHES,
            chromium_sandbox=os.getuid() != 0,
            proxy={"server": NOWHERE, "bypass": NO_BYPASS},
            # A home of its own keeps the operator's client certificates and keyring out of its reach.
            env={"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"},
            handle_sigint=False,
        )
        control = await chromium.new_browser_cdp_session()
        processes = (await control.send("SystemInfo.getProcessInfo"))["processInfo"]
        leader = next(process["id"] for process in processes if process["type"] == "browser")
        try:
            profile = await chromium.new_context(
                proxy={"server": perimeter.listen(), "bypass": NO_BYPASS},
                viewport={"width": WIDTH, "height": HEIGHT},
                accept_downloads=False,
                service_workers="block",
            )
            yield await _only_page(profile, control, perimeter)
        finally:
            perimeter.stop()
            try:
                await asyncio.wait_for(chromium.close(), CLOSE_SECONDS)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    os.killpg(leader, signal.SIGKILL)


async def _only_page(profile: BrowserContext, control: CDPSession, perimeter: Perimeter) -> tuple[Page, CDPSession]:
    await profile.add_init_script(WITHOUT_WEBRTC)
    page = await profile.new_page()
    session = await profile.new_cdp_session(page)
    tab_id = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]

    async def is_window(frame_id: str) -> bool:
        targets = (await control.send("Target.getTargets"))["targetInfos"]
        return any(target["targetId"] == frame_id and target["type"] == "page" for target in targets)

    async def may_load(frame_id: str, address: str) -> bool:
        if frame_id == tab_id:
            return perimeter.lets_tab_load(address)
        if await is_window(frame_id):
            perimeter.note(f"A new window for {address} was closed. To go there, use browser.open.")
            perimeter.tell_operator(POPUP_BLOCKED)
            return False
        return True

    async def decide(paused: dict[str, Any]) -> None:
        request = {"requestId": paused["requestId"]}
        with suppress(Error):
            if await may_load(paused["frameId"], paused["request"]["url"]):
                await control.send("Fetch.continueRequest", request)
            else:
                # Unlike any other reason, this one leaves the present page in place.
                await control.send("Fetch.failRequest", request | {"errorReason": "Aborted"})
                if paused["frameId"] != tab_id:
                    await control.send("Target.closeTarget", {"targetId": paused["frameId"]})

    async def close_window(window: Page) -> None:
        perimeter.tell_operator(POPUP_BLOCKED)
        with suppress(Error):
            await window.close()

    # Playwright's own routing is not told of redirects, so documents are held at the level of the whole browser.
    control.on("Fetch.requestPaused", decide)
    await control.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
    profile.on("page", close_window)
    profile.on("request", lambda request: perimeter.expect(request.url))
    # Playwright tells of a WebSocket only once it has connected or failed, which is in time for a second attempt.
    page.on("websocket", lambda socket: perimeter.expect(socket.url))
    session.on("Network.webSocketCreated", lambda socket: perimeter.expect(socket["url"]))
    await session.send("Network.enable", {"maxTotalBufferSize": 0})
    return page, session
