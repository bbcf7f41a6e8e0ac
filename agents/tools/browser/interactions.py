"""The low-level page interactions: navigate, click, fill, select, press and scroll.

An interaction that raises `Failed` has not acted on the page.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import ElementHandle, Error
from playwright.async_api import TimeoutError as TimedOut

from agents.confine.egress.urls import Url, parse_url
from agents.errors import Failed, Refused
from agents.tools.browser.outline import Element
from agents.tools.browser.page_load import ANSWER_SECONDS, LOAD_SECONDS
from agents.tools.browser.tab import SECRET_MARK, PageSnapshot, Tab
from agents.tools.computer_access import HEIGHT, WIDTH, Gesture

READY_MILLISECONDS = 3000
# What the egress proxy answers with when it makes no connection.
_PROXY_STATUSES = (403, 502)

# Keystrokes go wherever the focus is, which another frame can take. This writes into the one document or nowhere.
_WRITE = """(field, text) => {
  field.focus()
  field.select()
  return field.getRootNode().activeElement === field && field.ownerDocument.execCommand("insertText", false, text)
}"""
_WRITE_TEXT = f"""(field, text) => field.matches(":is(input, textarea):read-write")
  && ["text", "textarea", "search", "email", "password", "url", "tel"].includes(field.type)
  && ({_WRITE})(field, text)"""
# With `autocomplete` off, going back to the page does not bring the value back into an unmarked field.
_WRITE_SECRET = f"""(field, [text, mark]) => {{
  if (!field.matches("input, textarea")) return false
  field.setAttribute(mark, "")
  field.setAttribute("autocomplete", "off")
  field.style.setProperty("-webkit-text-security", "disc", "important")
  if (({_WRITE})(field, text) && field.value === text) return true
  field.value = ""
  return false
}}"""
_FOCUS = "element => { element.focus(); return element.matches(':focus:not(iframe)') && !element.shadowRoot }"
_LOCKED = "element => element.matches(':disabled, [readonly]')"
_OPTIONS = "list => [...list.options ?? []].filter(option => !option.disabled).map(option => option.label)"


@dataclass(frozen=True)
class Target:
    """An element, held so that it stays the same one, in the same document, until it is used."""

    handle: ElementHandle
    # That of its frame. A frame with none of its own, such as `srcdoc`, goes by its parent's.
    url: Url
    has_own_url: bool
    holds_secret: bool


async def locate(tab: Tab, ref: str) -> tuple[PageSnapshot, Element, Target]:
    """The page as it is now, and what the reference stands for in it. None outlives a change of role or label."""
    holding = asyncio.ensure_future(tab.locator(ref).element_handle(timeout=ANSWER_SECONDS * 1000))
    try:
        sight = await tab.look()
        if (element := sight.outline.element(ref)) is None:
            raise Failed("stale_reference", f"{ref} is gone from the page or has changed. Use browser.read.")
        handle = await holding
    finally:
        holding.cancel()
    own = await handle.owner_frame() if tab.page.main_frame.child_frames else tab.page.main_frame
    frame = own or tab.page.main_frame
    while frame.parent_frame and not frame.url.startswith(("http:", "https:")):
        frame = frame.parent_frame
    return sight, element, Target(handle, parse_url(frame.url), frame is own, sight.outline.hides_within(ref))


async def go_to(tab: Tab, url: Url, fragment: str) -> int:
    """Load the page, and return its status."""
    perimeter = tab.perimeter
    if perimeter.secrets:
        await tab.page.goto("about:blank", timeout=0)
        perimeter.forget_secrets()
    perimeter.stopped = perimeter.unreached = None
    try:
        reply = await tab.page.goto(f"{url}{fragment}", wait_until="commit", timeout=LOAD_SECONDS * 1000)
    except TimedOut:
        await tab.session.send("Page.stopLoading")
        raise Failed("timed_out", f"{url.host} did not answer in {LOAD_SECONDS} seconds. Try again later.") from None
    except Error as error:
        cause = re.search(r"net::\w+|Download is starting", error.message)
        if not cause:
            raise
        perimeter.take_notes()
        not_loaded = Failed("not_loaded", f"The page did not load ({cause[0]}). Check the URL, or use web.fetch.")
        unreached = perimeter.unreached if "TUNNEL" in cause[0] else None
        stopped = perimeter.stopped and Refused(perimeter.stopped.code, tab.clean(perimeter.stopped.message))
        raise stopped or unreached or not_loaded from None
    if (
        reply
        and reply.status in _PROXY_STATUSES
        and reply.status_text.startswith("Seatwarden:")
        and perimeter.unreached
    ):
        perimeter.take_notes()
        raise perimeter.unreached
    return reply.status if reply else 200


async def go_back(tab: Tab) -> None:
    history = await tab.session.send("Page.getNavigationHistory")
    earlier = [entry for entry in history["entries"][: history["currentIndex"]] if entry["url"].startswith("http")]
    if not earlier:
        raise Failed("no_history", "There is no earlier page. Use browser.open.")
    await tab.session.send("Page.navigateToHistoryEntry", {"entryId": earlier[-1]["id"]})


async def scroll(tab: Tab, screens: float) -> None:
    await operate(tab, Gesture("scroll", WIDTH // 2, HEIGHT // 2, round(screens * HEIGHT)))
    # The wheel's event returns before the page has moved.
    await tab.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


async def click(tab: Tab, target: Target, confirm: bool) -> None:
    tab.confirming = confirm
    try:
        await target.handle.click(no_wait_after=True, timeout=READY_MILLISECONDS)
    except Error as error:
        # Only Playwright's log of its last attempt tells a click that never happened from one that was slow to end.
        attempt = error.message.rpartition("retrying click action")[2]
        if "performing click action" not in attempt or "intercepts pointer events" in attempt:
            tab.confirming = False
            raise _not_ready("clicked: it is disabled, covered, moving or gone") from None


async def fill(target: Target, text: str) -> None:
    if await target.handle.evaluate(_WRITE_TEXT, text):
        return
    # Playwright also knows numbers, dates and editable regions, but takes several calls.
    await _require_unlocked(target)
    try:
        await target.handle.fill(text, force=True, timeout=0)
    except Error:
        raise _not_ready("given this text: it is not a text field, or takes another format") from None


async def fill_with_secrets(tab: Tab, target: Target, text: str, values: dict[str, str]) -> None:
    await _require_unlocked(target)
    tab.typed_secrets |= values
    # An error's message could quote the text.
    with suppress(Error):
        if await target.handle.evaluate(_WRITE_SECRET, [text, SECRET_MARK]):
            return
    raise _not_ready("given the secret: it is not a plain text field, or does not take all of it")


async def select(target: Target, option: str) -> None:
    await _require_unlocked(target)
    if option not in await target.handle.evaluate(_OPTIONS):
        raise _not_ready("set to that: it is not a list with such an option")
    await target.handle.select_option(label=option, force=True, timeout=0)


async def press(tab: Tab, target: Target, key: str) -> None:
    # The key must not reach another element than the one that was judged.
    if not await target.handle.evaluate(_FOCUS):
        raise _not_ready("given the focus")
    await tab.page.keyboard.press(key)


async def operate(tab: Tab, gesture: Gesture) -> None:
    match gesture.kind:
        case "click":
            await tab.page.mouse.click(gesture.x, gesture.y)
        case "scroll":
            await tab.page.mouse.move(gesture.x, gesture.y)
            await tab.page.mouse.wheel(0, gesture.pixels)
        case "type":
            await tab.page.keyboard.type(gesture.text)
        case "press":
            try:
                await tab.page.keyboard.press(gesture.text)
            except Error:
                raise Refused("bad_key", "The browser has no such key. Name one as in Enter or Control+a.") from None


async def _require_unlocked(target: Target) -> None:
    if await target.handle.evaluate(_LOCKED):
        raise _not_ready("changed: it is disabled or read-only")


def _not_ready(what: str) -> Failed:
    return Failed("not_possible", f"The element cannot be {what}. Look again with browser.read.")
