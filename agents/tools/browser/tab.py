"""Takes outlines and screenshots of a browser's single page, and handles its dialogs.

Secrets are masked in both the text and the images.
"""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import CDPSession, Dialog, Error, Frame, Locator, Page

from agents.tools.browser.outline import Cleaner, Outline, filled_fields, outline
from agents.tools.browser.page_load import Activity
from agents.tools.browser.perimeter import Perimeter
from agents.tools.browser.private_text import PrivateText
from agents.tools.computer_access import JPEG_QUALITY
from vault.redactor import Redactor

MAX_DEPTH = 100
WAKE_SECONDS = 0.25
# How many pixels the highlight reaches beyond its element.
HALO = 10
SECRET_MARK = "data-seatwarden-secret"
PRIVATE_FIELDS = f"input[type=password], [{SECRET_MARK}]"
_COVER_COLOUR = "#333333"
_HIGHLIGHT = {"color": {"r": 255, "g": 0, "b": 140, "a": 0.35}, "outlineColor": {"r": 255, "g": 0, "b": 140}}


@dataclass(frozen=True)
class PageSnapshot:
    url: str
    outline: Outline


class Tab:
    def __init__(self, page: Page, session: CDPSession, perimeter: Perimeter, redactor: Callable[[], Redactor]) -> None:
        self.page, self.session, self.perimeter = page, session, perimeter
        self.activity = Activity(page, session)
        self.crashed = False
        # Whether the action under way answers yes to a `confirm` dialog.
        self.confirming = False
        self.typed_secrets: dict[str, str] = {}
        self.private = PrivateText()
        # Set while the operator has the screen, and so answers dialogs.
        self.hold_dialog: Callable[[Dialog], None] | None = None
        self._redactor = redactor
        self._has_shown_secret = False
        self._shown_fields: set[tuple[str, str]] = set()
        page.on("crash", self._on_crash)
        page.on("dialog", self._on_dialog)
        page.on("download", lambda _: perimeter.note("A download was refused. Use web.fetch or a command."))
        page.on("filechooser", lambda _: perimeter.note("The page asked for a file. The browser uploads none."))
        page.on("download", lambda _: perimeter.tell_operator("A download was blocked: this browser saves no files."))
        page.on("filechooser", lambda _: perimeter.tell_operator("An upload was blocked: this browser has no files."))

    def clean(self, text: str) -> str:
        return self.private.mask(self._without_secrets(text))

    def locator(self, ref: str) -> Locator:
        return self.page.locator(f"aria-ref={ref}")

    async def look(self) -> PageSnapshot:
        url = self.page.url
        tree = await self._tree()
        # Only a value that the agent has not been shown in that field can be a password.
        frames = [] if filled_fields(tree) <= self._shown_fields else self.page.frames
        private = [value for values in await asyncio.gather(*map(_private_values, frames)) for value in values]
        seen = outline(tree, private, self.private.values, self.clean)
        self._shown_fields = filled_fields(tree)
        self._has_shown_secret |= bool(seen.covered)
        return PageSnapshot(url, seen)

    async def observe(self) -> tuple[PageSnapshot, bytes]:
        sight, image = await asyncio.gather(self.look(), self._capture())
        covers = [self.locator(ref) for ref in sight.outline.covered]
        if self.private.values:
            # Text can be in the picture and yet be kept out of the outline, as by `aria-hidden`.
            covers += (frame.get_by_text(self.private.pattern) for frame in self.page.frames if frame.url)
        return sight, await self._capture_covering(covers) if covers else image

    async def frame(self) -> bytes:
        """A screenshot for the live view, which is spared the outline in a browser that has met no secret."""
        if not (self.typed_secrets or self._has_shown_secret):
            return await self._capture()
        # Only the operator sees it, and they must be able to read what they type.
        covered = outline(await self._tree(), (), (), self._without_secrets).covered
        return await (self._capture_covering(list(map(self.locator, covered))) if covered else self._capture())

    async def point_out(self, ref: str) -> bytes:
        """A picture with the element in view and outlined. Chromium draws the outline, so the page cannot move it."""
        element = self.locator(ref)
        await element.scroll_into_view_if_needed()
        if (box := await element.bounding_box()) is None:
            raise Error("The element is not visible.")
        area = {"x": round(box["x"]) - HALO, "y": round(box["y"]) - HALO}
        area |= {"width": round(box["width"]) + 2 * HALO, "height": round(box["height"]) + 2 * HALO}
        for domain in ("DOM", "Overlay"):
            await self.session.send(f"{domain}.enable")
        try:
            await self.session.send("Overlay.highlightRect", area | _HIGHLIGHT)
            return await self.frame()
        finally:
            await self.session.send("Overlay.disable")

    def _without_secrets(self, text: str) -> str:
        return Cleaner(self._redactor(), self.typed_secrets)(text)

    async def _capture_covering(self, covers: list[Locator]) -> bytes:
        return await self.page.screenshot(type="jpeg", quality=JPEG_QUALITY, mask=covers, mask_color=_COVER_COLOUR)

    async def _tree(self) -> Any:
        tree = asyncio.ensure_future(self.page.aria_snapshot_json(mode="ai", depth=MAX_DEPTH, timeout=0))
        while not tree.done():
            await asyncio.gather(*(_wake(frame) for frame in self.page.frames if not frame.url))
            await asyncio.wait([tree], timeout=WAKE_SECONDS)
        return tree.result()

    async def _capture(self) -> bytes:
        options: dict[str, Any] = {"format": "jpeg", "quality": JPEG_QUALITY, "optimizeForSpeed": True}
        return base64.b64decode((await self.session.send("Page.captureScreenshot", options))["data"])

    def _on_crash(self, _: Page) -> None:
        self.crashed = True

    async def _on_dialog(self, dialog: Dialog) -> None:
        if self.hold_dialog:
            self.hold_dialog(dialog)
            return
        confirmed = dialog.type == "confirm" and self.confirming
        accepted = not self.perimeter.operated and (confirmed or dialog.type == "beforeunload")
        hint = " To accept it, click again with `confirm` true." if dialog.type == "confirm" and not accepted else ""
        fate = "accepted" if accepted else "dismissed"
        self.perimeter.note(f'A dialog ({dialog.type}) was {fate}: "{self.clean(dialog.message)[:500]}".{hint}')
        with suppress(Error):
            await (dialog.accept() if accepted else dialog.dismiss())


async def _wake(frame: Frame) -> None:
    """Playwright waits for ever on a frame that has not loaded, such as a lazy one, until a script touches it."""
    with suppress(Error):
        await (await frame.frame_element()).evaluate("frame => frame.contentWindow.name")


async def _private_values(frame: Frame) -> list[str]:
    # A frame that has not loaded yet holds nothing, and would never answer.
    if not frame.url:
        return []
    try:
        values: list[str] = await frame.locator(PRIVATE_FIELDS).evaluate_all("all => all.map(each => `${each.value}`)")
    except Error:
        if frame.is_detached():
            return []
        raise
    return values
