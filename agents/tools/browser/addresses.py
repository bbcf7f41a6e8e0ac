"""Converts a page's address to a touch. However the browser reaches a page, it is judged as `browser.open`."""

from agents.confine.egress.urls import Url, parse_url
from agents.errors import Failed, Refused
from agents.policy.touches import Effect, Touch

OPEN = "browser.open"


class PageChanged(Failed):
    def __init__(self) -> None:
        super().__init__("page_changed", "The page changed during the call. Look again with browser.read.")


def visit(url: Url) -> Touch:
    return url.touch(OPEN, Effect.FETCH)


def page_url(address: str) -> Url:
    try:
        return parse_url(address)
    except Refused:
        raise Failed("no_page", "The browser shows no web page. Open one with browser.open.") from None
