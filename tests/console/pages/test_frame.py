import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.pages import scene
from tests.console.pages.browsing import assert_accessible, confirm, press, visit


def test_the_stop_switch_cancels_what_is_pending_and_shows_until_resumed(page, seat):
    action = seat.act("files.create", path="new.txt", text="x")
    press(visit(page, "approvals"), "Stop everything")
    confirm(page)
    expect(page.get_by_text("Everything is stopped")).to_be_visible()
    assert seat.wait(action)["status"] == "cancelled"
    assert_accessible(page)
    press(page, "Resume")
    expect(page.get_by_text("Everything is stopped")).to_be_hidden()
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"


def test_every_page_is_accessible_and_fits_a_phone(browsers, own_console):
    page = browsers.signed_in(own_console)
    for path in ("", "approvals"):
        assert_accessible(visit(page, path))
    run = scene.fill(own_console)["builder"].act("files.list")["run"]
    for path in ("", "approvals", "new-seat", "seats/builder", "seats/builder/settings", f"runs/{run}"):
        page.set_viewport_size({"width": 1280, "height": 800})
        assert_accessible(visit(page, path))
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("[document.body.scrollWidth, document.querySelector('main').scrollWidth]") == [375, 375]


@pytest.mark.parametrize("path", ["nowhere", "seats/nobody", "runs/none"])
def test_what_does_not_exist_is_said_inside_the_frame(page, browsers, path):
    browsers.expect_error("404")
    assert page.goto(page.root + path).status == 404
    expect(page.locator(".empty")).to_contain_text("There is no")
    expect(page.get_by_role("button", name="Stop everything")).to_be_visible()


def test_the_menu_fits_a_phone_and_is_followed_by_touch_or_by_g_and_a_key(browsers, console):
    page = visit(browsers.signed_in(console, viewport={"width": 320, "height": 600}), "audit")
    expect(page.locator(".side nav").get_by_role("link")).to_have_count(4)
    page.get_by_text("More", exact=True).click()
    for link in page.locator(".side nav").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("link", name="Settings")).to_be_visible()
    page.keyboard.type("ga")
    expect(page).to_have_url(f"{page.root}approvals")


def test_times_are_relative_and_exact_on_hover(browsers, console, seat):
    page = browsers.signed_in(console, locale="en-GB", timezone_id="Asia/Tokyo")
    created = visit(page, f"seats/{seat.name}").locator("aside time")
    expect(created).to_have_text(re.compile("just now|m ago"))
    expect(created).to_have_attribute("title", re.compile(r"\d\d:\d\d:\d\d GMT\+9"))


def test_static_files_are_kept_by_the_browser_and_no_other_file_is_served(console):
    with httpx.Client(base_url=console.url, trust_env=False, verify=False) as client:
        stylesheet = re.search(r"/static/\w+/console.css", client.get("/signin").text)[0]
        assert "immutable" in client.get(stylesheet).headers["cache-control"]
        assert client.get("/static/old/console.css").headers["cache-control"] == "no-store"
        assert client.get(stylesheet.replace("console.css", "..%2Fsettings.py")).status_code == 404
