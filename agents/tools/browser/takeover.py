"""The operator's use of a browser. A click reaches only what they see, and only they answer a dialog that it raises.

What they type is noted as private before the agent can look at the page again.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import Dialog, Error, Frame

from agents import ids
from agents.errors import Refused
from agents.tools.browser import interactions
from agents.tools.browser.tab import PRIVATE_FIELDS, Tab
from agents.tools.computer_access import Gesture, PageDialog

# A frame that is loading answers nothing, and must not hold up the operator.
FRAME_SECONDS = 2
MAX_MESSAGE_LENGTH = 2000
LIST_MARK = "data-seatwarden-list"

_TEXT_FIELDS = "input:not([type=hidden], [type=checkbox], [type=radio], [type=submit]), textarea, [contenteditable]"
_VALUES = "all => all.map(each => `${each.value ?? each.innerText}`)"
# Chromium draws a drop-down's list in a window of its own, which clicks sent to the page pass through. This has it
# drawn in the page instead, and keeps the control's size so that nothing moves under the pointer.
_DRAW_IN_PAGE = f"""lists => lists.forEach(list => {{
  if (list.multiple || list.size > 1 || list.hasAttribute("{LIST_MARK}")) return
  const {{ width, height, font, padding, borderRadius }} = getComputedStyle(list)
  const look = {{ width, height, font, padding, borderRadius, minWidth: 0, minHeight: 0, gap: 0, whiteSpace: "nowrap" }}
  list.animate([look, look], {{ id: "{LIST_MARK}", fill: "forwards" }})
  const sheet = new CSSStyleSheet()
  sheet.replaceSync("[{LIST_MARK}], [{LIST_MARK}]::picker(select) {{ appearance: base-select !important }}")
  list.getRootNode().adoptedStyleSheets.push(sheet)
  list.setAttribute("{LIST_MARK}", "")
}})"""
_RESTORE = f"""lists => lists.forEach(list => {{
  list.removeAttribute("{LIST_MARK}")
  list.getAnimations().filter(each => each.id === "{LIST_MARK}").forEach(each => each.cancel())
}})"""
# Calendars and colour pickers cannot be drawn in the page, nor can any list before Chromium 135. Leaving one closes it.
_CLOSE_PICKERS = """controls => controls.filter(control => CSS.supports("selector(:open)")
  ? control.matches(":open") && getComputedStyle(control).appearance !== "base-select"
  : control.matches("select:focus")
).map(control => { control.focus(); control.blur(); return "closed" })"""


class Takeover:
    def __init__(self, tab: Tab, on_dialog: Callable[[], None]) -> None:
        self._tab, self._on_dialog = tab, on_dialog
        # Any thread may read it.
        self.shown: PageDialog | None = None
        self._dialog: Dialog | None = None
        self._opened = asyncio.Event()
        self._gestures: set[asyncio.Task[None]] = set()
        tab.hold_dialog = self._hold

    async def operate(self, gesture: Gesture) -> None:
        """Return once the gesture is made, or has raised a dialog, which holds up the page until it is answered."""
        self.require_no_dialog()
        making, opened = asyncio.create_task(self._make(gesture)), asyncio.create_task(self._opened.wait())
        self._gestures.add(making)
        making.add_done_callback(self._gestures.discard)
        try:
            await asyncio.wait([making, opened], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            making.cancel()
            raise
        finally:
            opened.cancel()
        if making.done():
            making.result()

    def require_no_dialog(self) -> None:
        if self.shown:
            raise Refused("dialog_open", "The page waits for an answer to its dialog. Answer that first.")

    async def answer(self, dialog_id: str, accept: bool, text: str | None) -> None:
        """Without `text`, a prompt gets the text that it proposes."""
        if not (self.shown and self._dialog and self.shown.id == dialog_id):
            raise Refused("no_dialog", "That dialog is no longer open. Look at the screen again.")
        dialog, self._dialog, self.shown = self._dialog, None, None
        self._opened.clear()
        if accept and text and text != dialog.default_value:
            self._tab.private.add([text])
        with suppress(Error):
            await (dialog.accept(dialog.default_value if text is None else text) if accept else dialog.dismiss())
        self._on_dialog()

    async def end(self) -> None:
        """A dialog that is still open is answered no, and so is any that follows it."""
        self._tab.hold_dialog = None
        if self.shown:
            await self.answer(self.shown.id, accept=False, text=None)
        self._tab.private.press("")
        await self._in_frames(f"[{LIST_MARK}]", _RESTORE)

    def _hold(self, dialog: Dialog) -> None:
        self._dialog = dialog
        self.shown = PageDialog(ids.new(), dialog.type, dialog.message[:MAX_MESSAGE_LENGTH], dialog.default_value)
        self._opened.set()
        self._on_dialog()

    async def _make(self, gesture: Gesture) -> None:
        tab, private = self._tab, self._tab.private
        if gesture.kind == "scroll":
            await interactions.operate(tab, gesture)
        elif gesture.kind == "type":
            private.type(gesture.text)
            await self._edit(gesture)
        else:
            await self._prepare(gesture)
            private.press(gesture.text if gesture.kind == "press" else "")
            await (
                self._edit(gesture) if gesture.text in ("Backspace", "Delete") else interactions.operate(tab, gesture)
            )

    async def _prepare(self, gesture: Gesture) -> None:
        if gesture.kind == "click":
            if await self._in_frames("select, input", _CLOSE_PICKERS):
                message = "That picker takes no clicks here, so it was closed. Type the value, or use the arrow keys."
                raise Refused("picker_closed", message)
            await self._tab.page.mouse.move(gesture.x, gesture.y)
        # This may be the click on "Show password", after which nothing marks the field as one.
        passwords, _ = await asyncio.gather(
            self._in_frames(PRIVATE_FIELDS, _VALUES), self._in_frames("select:is(:hover, :focus)", _DRAW_IN_PAGE)
        )
        self._tab.private.add(passwords)

    async def _edit(self, gesture: Gesture) -> None:
        before = await self._in_frames(_TEXT_FIELDS, _VALUES)
        await interactions.operate(self._tab, gesture)
        self._tab.private.edited(before, await self._in_frames(_TEXT_FIELDS, _VALUES))

    async def _in_frames(self, selector: str, script: str) -> set[str]:
        """Run the script on the matching elements of each frame, and gather the texts that it returns."""

        async def ask(frame: Frame) -> Any:
            with suppress(Error, TimeoutError):
                return await asyncio.wait_for(frame.locator(selector).evaluate_all(script), FRAME_SECONDS)

        answers = await asyncio.gather(*(ask(frame) for frame in self._tab.page.frames if frame.url))
        return {text for texts in answers if isinstance(texts, list) for text in texts if isinstance(text, str)}
