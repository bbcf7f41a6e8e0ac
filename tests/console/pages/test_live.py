"""A page whose socket, replies or timers come in an awkward order."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import visit


@pytest.fixture
def sockets(page):
    """The page hears only what the test sends on these, and reads nothing again by the clock."""
    opened = []
    page.add_init_script("window.setInterval = () => 0")
    page.route_web_socket("**/live", lambda socket: opened.append(socket))
    return opened


def test_output_that_arrives_during_a_read_has_the_page_read_again(page, seat, sockets):
    def overtaken(route):
        stale = route.fetch()
        action = seat.act("files.list")
        sockets[0].send(json.dumps({"topics": ["output"], "seats": [seat.name], "output": {action["id"]: "x"}}))
        page.wait_for_function("() => window.heard")
        route.fulfill(response=stale)

    def first_read(route):
        reads.append(route.request.resource_type)
        return overtaken(route) if reads == ["document", "fetch"] else route.continue_()

    reads = []
    page.add_init_script("document.addEventListener('live', () => { window.heard = true })")
    page.route(f"**/seats/{seat.name}", first_read)
    expect(visit(page, f"seats/{seat.name}").locator(".entry")).to_have_count(1)


def test_a_reply_that_is_cut_short_does_not_end_the_attempts_to_reconnect(page, sockets):
    visit(page, "approvals")
    page.route("**/signed-in", lambda route: route.fulfill(body="tr"), times=1)
    with page.expect_response("**/signed-in"):
        sockets[0].close()
    page.locator("html[data-connected]").wait_for()
    assert len(sockets) == 2


def test_a_new_cards_buttons_come_alive_though_a_timer_fires_early(page, seat, sockets):
    page.add_init_script("{ const set = setTimeout; window.setTimeout = (call, ms) => set(call, ms / 2) }")
    visit(page, "approvals")
    seat.act("files.create", path="new.txt", text="x")
    sockets[0].send(json.dumps({"topics": ["approvals"], "seats": [seat.name], "output": {}}))
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
