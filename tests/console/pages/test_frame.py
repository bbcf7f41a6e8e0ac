from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit


def test_the_stop_switch_cancels_what_is_pending_and_shows_until_resumed(page, seat):
    action = seat.act("files.create", path="new.txt", text="x")
    press(visit(page, "frame"), "Stop everything")
    confirm(page)
    expect(page.get_by_text("Everything is stopped")).to_be_visible()
    assert seat.wait(action)["status"] == "cancelled"
    assert_accessible(page)
    press(page, "Resume")
    expect(page.get_by_text("Everything is stopped")).to_be_hidden()
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
