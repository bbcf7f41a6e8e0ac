import json

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.consoles import Console
from tests.support.sites import Reply, site

VALUE = "wq81Lm20xZ-page"
PASSPHRASE = "seven brisk otters"


@pytest.fixture
def page(own_console, browsers):
    return visit(browsers.signed_in(own_console), "vault")


def store(page, name, value, hosts=""):
    press(page, "Store a secret")
    dialog = page.locator("#add")
    for field, text in {"name": name, "value": value, "hosts": hosts}.items():
        dialog.locator(f"[name={field}]").fill(text)
    press(dialog, "Store")


def test_a_secret_is_stored_rebound_rotated_and_deleted(page, own_console):
    expect(page.get_by_text("No secrets yet")).to_be_visible()
    store(page, "MAIL", VALUE, "a.example")
    expect(page.locator("#secret-MAIL")).to_contain_text("a.example")
    expect(page.locator("#add [name=value]")).to_have_value("")
    assert_accessible(page)
    store(page, "MAIL", "another value")
    expect(page.get_by_role("alert")).to_contain_text("stored already")

    for name in ("builder", "tester"):
        own_console.seat(name=name)
    visit(page, "vault/secrets/MAIL").get_by_label("Seats").fill("biulder, tester")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_have_text("Seats: there is no seat called 'biulder'. Did you mean builder?")
    page.get_by_label("Seats").fill("builder, tester")
    press(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved.")
    page.get_by_label("New value").fill(VALUE[::-1])
    press(page, "Rotate")
    expect(page.locator("#secret")).to_contain_text("2, stored")
    assert_accessible(page)
    assert own_console.call("GET", "/secrets/MAIL")["seats"] == ["builder", "tester"]
    press(page, "Delete")
    confirm(page)
    expect(page.get_by_text("No secrets yet")).to_be_visible()


def test_a_value_of_several_lines_is_kept_as_pasted(page, own_console):
    with site({"/": Reply()}) as api:
        store(page, "PEM", f"{VALUE}\nsecond line\n", api.host)
        expect(page.locator("#secret-PEM")).to_be_visible()
        seat = own_console.seat(private_hosts=[api.host])
        seat.act_approved("web.request", method="POST", url=api.url, body=["{{secret:PEM}}"])
    assert json.loads(api.requests[0].body) == [f"{VALUE}\nsecond line"]


def test_an_import_says_what_it_took_and_skipped(page):
    press(page, "Import .env")
    upload = {"name": ".env", "mimeType": "text/plain", "buffer": f"MAIL_KEY={VALUE}\nPORT=80\n".encode()}
    page.locator("#import [type=file]").set_input_files(upload)
    press(page.locator("#import"), "Import")
    expect(page.locator("#imported")).to_contain_text("PORT: not secret")
    expect(page.locator("#secret-MAIL_KEY")).to_be_attached()


def test_a_value_that_the_audit_holds_is_pointed_out_and_erased(page, own_console):
    own_console.seat().act("files.read", path=f"{VALUE}.txt")
    store(page, "LATE", VALUE)
    expect(page.locator("#exposures")).to_contain_text("LATE")
    assert_accessible(page)
    press(page, "Erase their details")
    confirm(page)
    expect(page.locator("#exposures")).to_be_hidden()
    assert own_console.items("/audit", q="event:audit.erased")


def test_the_first_key_is_chosen_and_after_a_restart_a_banner_leads_to_unlocking(browsers, tmp_path):
    browsers.expect_error("WebSocket|ERR_")
    with Console(tmp_path, key_file=False) as console:
        page = visit(browsers.signed_in(console), "vault")
        form = page.locator("#first-key")
        form.get_by_role("radio", name="A passphrase").check()
        form.locator("[name=passphrase]").fill(PASSPHRASE)
        press(form, "Set up the vault")
        expect(page.get_by_role("alert")).to_contain_text("differ")
        assert_accessible(page)
        form.get_by_label("Once more").fill(PASSPHRASE)
        press(form, "Set up the vault")
        store(page, "MAIL", VALUE)
        expect(page.locator("#secret-MAIL")).to_be_visible()
        console.stop()
        console.start()

        visit(page, "approvals").get_by_role("link", name="Unlock").click()
        page.locator("#unlock").get_by_label("Passphrase").fill(PASSPHRASE)
        press(page, "Unlock")
        expect(page.get_by_text("The vault is sealed")).to_be_hidden()

        press(page, "Change the key")
        page.locator("#key").get_by_role("radio", name="A key file").check()
        page.locator("#key [name=key_file]").fill(str(tmp_path / "new.key"))
        press(page, "Use the new key")
        expect(page.locator("#master-key")).to_contain_text("new.key")


def test_a_request_for_a_secret_shows_its_hosts_and_takes_a_password(page, own_console):
    seat = own_console.seat()
    asked = seat.act("secrets.request", name="MAIL", hosts=["mail.example"], reason="<b>To send</b> the report.")
    card = visit(page, "approvals").locator(".card")
    expect(card).to_contain_text("mail.example")
    expect(card).to_contain_text("<b>To send</b>")
    press(card, "Store and approve")
    expect(page.get_by_role("alert")).to_contain_text("asks for a secret")
    assert_accessible(page)
    card.locator("[type=password]").fill(VALUE)
    press(card, "Store and approve")
    assert seat.wait(asked)["result"]["placeholder"] == "{{secret:MAIL}}"


def test_push_is_set_up_and_tested_in_settings(page):
    with site({"*": Reply()}) as service:
        visit(page, "settings").get_by_label("Apprise URLs").fill(f"json://{service.host}/")
        press(page, "Save URLs")
        press(page, "Send a test")
        expect(page.locator("#toasts")).to_contain_text("The test message is delivered.")
    assert len(service.requests) == 1
    press(page, "Turn off")
    confirm(page)
    expect(page.locator("#push-state")).to_contain_text("Push is off")


def test_refreshing_the_page_of_a_deleted_secret_is_no_error(console):
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        gone = browser.get(console.link()).url.join("vault/secrets/GONE")

        assert browser.get(gone).status_code == 404
        assert browser.get(gone, headers={"Seatwarden-Refresh": "1"}).status_code == 204
