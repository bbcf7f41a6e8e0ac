"""Builds the result of every browser tool: the page's outline for the agent, and a screenshot kept as evidence."""

from typing import TYPE_CHECKING

from agents.errors import Failed
from agents.tools.base import Context, Json, Outcome
from agents.tools.browser.addresses import page_url
from agents.tools.computer import evidence

if TYPE_CHECKING:
    from agents.tools.browser.browser import Browser

PAGE_CHARACTERS = 30_000


def report(browser: "Browser", context: Context, *, offset: int = 0, with_image: bool = False) -> Outcome:
    # Its patterns would slow every start.
    from agents.tools.web.untrusted import NOTICE, flag_instructions

    sight, image = browser.observe()
    address = browser.clean(sight.url)
    notes = [browser.clean(note) for note in browser.perimeter.take_notes()]
    text, source = sight.outline.text, "the browser"
    try:
        url = page_url(sight.url)
        source = str(url.host)
        # A script can change the address without loading anything.
        if not browser.perimeter.approves(url):
            raise Failed("not_approved", "The page moved to an address that is not approved. Ask with browser.read.")
    except Failed as problem:
        text, with_image = "", False
        notes.append(problem.message)
    end = offset + PAGE_CHARACTERS
    more = end < len(text)
    result: Json = {"url": address, "notes": notes, "untrusted": NOTICE}
    if with_image:
        result |= evidence.for_the_agent(image)
    else:
        shown = text[offset:end]
        result |= {"flagged": flag_instructions(shown), "truncated": more, "next": end if more else None, "text": shown}
    return Outcome(result, {"url": address, "notes": notes} | evidence.keep(image, context), source)
