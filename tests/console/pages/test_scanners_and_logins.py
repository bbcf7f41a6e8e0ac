from playwright.sync_api import expect

from tests.agents.scanners.test_scanners import program
from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.chrome import cookie, write_profile


def test_a_scanner_is_added_in_settings_and_its_findings_are_text_on_the_card(console, page, seat, tmp_path):
    visit(page, "settings").get_by_text("Add or change a scanner").click()
    page.get_by_label("Scanner name").fill("picky")
    page.get_by_label("Program and arguments").fill(f"{program(tmp_path)} 'two words'")
    press(page, "Pin scanner")
    expect(page.locator("#scanners-state")).to_contain_text("picky 'two words'")
    assert_accessible(page)

    seat.act("shell.run", command="echo '<img src=x> odd'")
    expect(visit(page, "approvals").get_by_text("odd word in: echo '<img src=x> odd'")).to_be_visible()

    press(visit(page, "settings").locator("#scanners"), "Remove")
    confirm(page)
    expect(page.locator("#scanners-state")).to_contain_text("There is no scanner")


def test_a_login_is_copied_and_forgotten_in_the_seats_settings(console, page, seat, tmp_path):
    profile = write_profile(tmp_path, [cookie("shop.example", "id", "never-on-a-page")])

    visit(page, f"seats/{seat.name}/settings").get_by_label("Sites to copy").fill("https://shop.example/cart")
    page.get_by_label("Chrome profile").fill(str(profile))
    press(page, "Copy logins")

    expect(page.locator("#kept-logins")).to_contain_text("shop.example")
    expect(page.get_by_label("Keep its browser's logins")).to_be_checked()
    assert "never-on-a-page" not in page.content()
    press(page, "Forget")
    confirm(page)
    expect(page.locator("#kept-logins")).to_contain_text("It keeps none.")
