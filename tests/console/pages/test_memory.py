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


def test_many_notes_are_shown_a_page_at_a_time(console, page):
    seat = console.seat()
    console.call("PATCH", f"/seats/{seat.name}", {"memory": True})
    for text in ["The oldest tip.", "Something else.", *["A tip."] * 25]:
        console.call("POST", f"/seats/{seat.name}/memory", {"text": text})
    visit(page, f"seats/{seat.name}/memory?q=tip")
    expect(page.locator(".said")).to_have_count(25)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".said")).to_have_text(["The oldest tip."])
