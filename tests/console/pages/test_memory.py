from playwright.sync_api import expect

from tests.console.pages.browsing import confirm, visit


def test_notes_and_masking_are_managed_on_the_seats_pages(console, seat, page):
    visit(page, f"seats/{seat.name}")
    page.get_by_role("link", name="Memory", exact=True).click()
    page.get_by_role("button", name="Turn on").click()
    page.get_by_label("New note").fill("Use <b>tabs</b>.")
    page.get_by_role("button", name="Add note").click()
    expect(page.locator(".said")).to_have_text("Use <b>tabs</b>.")
    page.locator("#notes summary").click()
    page.locator("#notes textarea").fill("Use spaces.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".said")).to_have_text("Use spaces.")
    page.get_by_role("button", name="Erase").click()
    confirm(page)
    expect(page.get_by_text("No notes yet.")).to_be_visible()

    page.get_by_role("navigation", name="Seat").get_by_role("link", name="Settings").click()
    page.get_by_label("IBANs").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert console.call("GET", f"/seats/{seat.name}")["mask"] == ["iban"]
