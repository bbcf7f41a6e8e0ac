from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit


def test_settings_say_what_stays_what_leaves_and_what_is_not_protected(page, console):
    visit(page, "settings")

    expect(page.locator("#stays")).to_contain_text(str(console.home))
    expect(page.locator("#leaves")).to_contain_text("model's provider")
    expect(page.locator("#unprotected")).to_contain_text("judged but not confined")
    assert_accessible(page)


def test_the_proxy_and_retention_are_set_and_a_bad_value_is_kept_for_mending(own_console, browsers):
    page = visit(browsers.signed_in(own_console), "settings")
    address = page.get_by_label("Proxy address")

    address.fill("socks://127.0.0.1:3128")
    press(page, "Save proxy")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(address).to_have_value("socks://127.0.0.1:3128")
    address.fill("http://127.0.0.1:3128")
    press(page, "Save proxy")
    expect(page.locator("#proxy")).to_contain_text("Names are resolved at the proxy")

    page.get_by_label("Days to keep events").fill("90")
    press(page, "Save retention")
    expect(page.locator("#toasts")).to_contain_text("after 90 days")
    assert own_console.call("GET", "/audit/retention") == {"days": 90}


def test_rotating_the_token_ends_the_old_one_and_the_sign_in(own_console, browsers):
    page = visit(browsers.signed_in(own_console), "settings")

    press(page, "Rotate the token")
    confirm(page)

    expect(page.get_by_role("heading", name="Sign in to Seatwarden")).to_be_visible()
    assert own_console.api.get("/status").status_code == 401
    assert own_console.cli("status").returncode == 0
