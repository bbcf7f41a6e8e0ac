import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.computers import html, ref, succeeded
from tests.support.consoles import ROOT, until
from tests.support.sites import site


@pytest.fixture
def admin(tmp_path):
    """The host of a Django admin, its user's password, and a function that lists the groups in its database."""

    def groups():
        with closing(sqlite3.connect(tmp_path / "admin.sqlite3")) as database:
            return [name for (name,) in database.execute("SELECT name FROM auth_group ORDER BY id")]

    password, pipe = secrets.token_urlsafe(12), subprocess.PIPE
    command = [sys.executable, "-m", "tests.support.admin_site", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as server:
        print(password, file=server.stdin, flush=True)
        yield f"127.0.0.1:{int(server.stdout.readline())}", password, groups
        server.kill()


def test_a_blocked_popup_is_mentioned_and_telling_the_agent_to_go_on_hands_the_screen_back(console, page):
    with site({"*": html("<a href=/popup target=_blank style='position: fixed; inset: 0'>Sign in</a>")}) as web:
        seat = console.seat(private_hosts=[web.host])
        run = seat.act_approved("browser.open", url=web.url)["run"]
        asked = seat.act("computer.help", reason="Please sign in.")
        press(visit(page, f"screens/{run}"), "Take over")
        page.locator("#hands").click(trial=True)
        place = page.locator("#hands").bounding_box()
        page.locator("#hands").click()
        expect(page.get_by_role("alert")).to_contain_text("A popup was blocked")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        assert page.locator("#hands").bounding_box() == place

        press(visit(page, f"approvals?card={asked['id']}"), "Tell it to go on")
        succeeded(seat.wait(asked))
        screen = console.call("GET", f"/runs/{run}/screen")
        assert (screen["controlled"], screen["blocked"]) == (False, [])
        succeeded(seat.act("browser.read"))


def test_an_agent_and_the_operator_work_in_a_real_django_admin(console, page, admin):
    host, password, groups = admin
    seat, second = console.seat(private_hosts=[host]), console.seat(private_hosts=[host])
    console.call("PUT", "/secrets/ADMIN_PASSWORD", {"value": password, "hosts": [host]})
    form_url = f"http://{host}/admin/auth/group/add/"

    # The agent signs in with a password that it never sees.
    login = seat.act_approved("browser.open", url=form_url)
    told = [
        seat.act_approved("browser.type", ref=ref(login, 'textbox "Username'), text="clerk"),
        seat.act_approved("browser.type", ref=ref(login, 'textbox "Password'), text="{{secret:ADMIN_PASSWORD}}"),
        form := seat.act_approved("browser.click", ref=ref(login, 'button "Log in"')),
        seat.act_approved("browser.type", ref=ref(form, 'textbox "Name'), text="Editors"),
    ]
    assert password not in str([told, console.items("/audit", q=f"seat:{seat.name}")])

    # It submits the form, once the operator has approved that on the card.
    save = seat.act("browser.click", ref=ref(form, 'button "Save and add another"'))
    visit(page, f"approvals?card={save['id']}")
    expect(page.get_by_role("heading", name=f'click "Save and add another" on {host}')).to_be_visible()
    expect(page.get_by_alt_text("with the element outlined")).to_have_js_property("naturalWidth", 1280)
    assert groups() == []
    press(page, "Approve")
    assert "added successfully" in succeeded(seat.wait(save))["text"]

    # It asks for help. The operator takes over, adds a group of their own, and hands back.
    asked = seat.act("computer.help", reason="Please name the next group.")
    page.get_by_role("link", name="Go to the screen").click()
    expect(page.get_by_text("Please name the next group.")).to_be_visible()
    press(page, "Take over")
    expect(page.locator("#hands")).to_be_focused()
    page.keyboard.type("Reviewerz")
    for key in ("Backspace", "s", "Enter"):
        page.keyboard.press(key)
    until(lambda: groups() == ["Editors", "Reviewers"])
    assert seat.act("browser.read")["status"] == "denied"
    press(page, "Hand back")
    succeeded(seat.wait(asked))
    until(lambda: 'link "[hidden]"' in (seat.act("browser.read")["result"] or {}).get("text", ""))

    assert 'button "Log in"' in succeeded(second.act_approved("browser.open", url=form_url))["text"]


def test_the_runs_page_has_a_filmstrip_and_leads_to_a_live_view_that_takes_clicks(console, page):
    corner = "<a href=/blue style='position: fixed; left: 1180px; top: 700px; right: 0; bottom: 0'>Blue</a>"
    with site({"/": html(corner), "/blue": html("<body style='background: #00f'>")}) as server:
        opened = console.seat(private_hosts=[server.host]).act_approved("browser.open", url=server.url)
        visit(page, f"runs/{opened['run']}")
        expect(page.locator(".filmstrip img")).to_have_js_property("naturalWidth", 1280)

        page.get_by_role("link", name="Watch live").click()
        press(page, "Take over")
        expect(page.locator("#hands")).to_be_visible()
        box = page.locator("#hands").bounding_box()
        page.locator("#hands").click(position={"x": box["width"] * 0.96, "y": box["height"] * 0.94})

        pixel = "[...document.getElementById('picture').getContext('2d').getImageData(9, 9, 1, 1).data]"
        until(lambda: (colour := page.evaluate(pixel))[2] > 200 > colour[0])
        assert_accessible(page)


def test_the_operator_sees_and_answers_the_pages_dialogs_in_the_live_view(console, page):
    ask = "this.textContent = 'Got ' + [confirm('Delete <b>all</b> 12 records?'), prompt('Why?', 'Old') === 'Stale']"
    with site(
        {"/": html(f'<button onclick="{ask}" style="position: fixed; inset: 0; height: 800px; width: 100%">')}
    ) as server:
        seat = console.seat(private_hosts=[server.host])
        visit(page, f"screens/{seat.act_approved('browser.open', url=server.url)['run']}")
        press(page, "Take over")
        page.locator("#hands").click()

        expect(page.get_by_role("alertdialog")).to_contain_text("Delete <b>all</b> 12 records?")
        assert_accessible(page)
        press(page, "Cancel")
        page.get_by_label("Your answer").fill("Stale")
        press(page, "OK")
        expect(page.get_by_role("alertdialog")).to_have_count(0)
        press(page, "Hand back")
        expect(page.locator("#take")).to_be_visible()

        assert "Got false,true" in succeeded(seat.act("browser.read"))["text"]


def test_the_seats_settings_turn_on_its_desktop_and_kept_logins(console, page, seat):
    visit(page, f"seats/{seat.name}/settings")

    page.get_by_label("Desktop apps").fill("xterm")
    page.get_by_label("Keep its browser's logins").check()
    press(page, "Save computer")

    expect(page.locator("#toasts")).to_contain_text("Saved.")
    assert console.call("GET", f"/seats/{seat.name}/computer") == {"keep_logins": True, "apps": ["xterm"]}
