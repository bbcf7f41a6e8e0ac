import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.console.api.test_audit import alter
from tests.console.pages.browsing import assert_accessible, confirm, press, visit

ROWS = ".audit-events > li"


def test_a_search_is_in_the_address_and_follows_new_events_until_it_is_held(page, seat):
    seat.act("files.read", path="a.txt")
    visit(page, "audit").keyboard.press("/")
    page.keyboard.type(f"seat:{seat.name} event:action.requested\n")

    expect(page.locator(ROWS)).to_have_text([re.compile("Read a.txt")])
    assert f"q=seat%3A{seat.name}" in page.url
    seat.act("files.read", path=".env")
    expect(page.locator(ROWS)).to_have_text(
        [re.compile("denied by the floor"), re.compile("allowed by the ask preset")]
    )
    assert_accessible(page)

    page.get_by_role("link", name="Hold still").click()
    expect(page.get_by_text("Before event")).to_be_visible()
    seat.act("files.list")
    page.reload()
    expect(page.locator(ROWS)).to_have_count(2)
    page.get_by_role("link", name="Follow the newest").click()
    expect(page.locator(ROWS)).to_have_count(3)


def test_older_events_continue_where_the_page_ends(page, seat):
    oldest, *_ = (seat.act("files.list") for _ in range(51))
    expect(visit(page, f"audit?q=seat:{seat.name}+tool:files").locator(ROWS)).to_have_count(50)

    page.get_by_role("link", name="Older events").click()

    expect(page.locator(ROWS)).to_have_id(f"row-{oldest['id']}")


def test_a_morning_in_another_zone_on_a_phone(browsers, console, seat):
    page = browsers.signed_in(console, timezone_id="Asia/Kathmandu", viewport={"width": 390, "height": 800})
    refused = seat.act("files.delete", path="a.txt")
    console.answer(refused, "deny")
    seat.act_approved("shell.run", command="for n in 1 2 3 4 5; do echo > morning$n.txt; done")
    local = datetime.fromisoformat(console.events(refused)[-1]["time"]).astimezone(ZoneInfo("Asia/Kathmandu"))

    visit(page, f"audit?q=seat:{seat.name}+verdict:denied+since:{local:%H:%M}")
    expect(page.locator("#period")).to_contain_text(f"{local:%H:%M} +0545")
    expect(page.locator(ROWS)).to_have_text([re.compile(rf"{local:%H:%M:%S}.*Delete a.txt.*denied by you", re.DOTALL)])
    expect(page.locator(".audit-histogram p")).to_contain_text("+0545")
    page.get_by_text("3 events").click()
    expect(page.get_by_text("You said no.")).to_be_visible()
    assert_accessible(page)

    expect(visit(page, "audit?q=since:teatime").get_by_role("alert")).to_contain_text("since:teatime names no time")
    expect(visit(page, "audit?q=morning5.txt").locator(f"{ROWS} .path")).to_have_text(["morning5.txt"])
    page.get_by_role("link", name="morning5.txt", exact=True).click()
    expect(page.locator(ROWS)).to_have_text([re.compile(rf"{seat.name}.*approved by you.*created", re.DOTALL)])
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert_accessible(page)
    expect(visit(page, "new-schedule").locator("[name=timezone]")).to_have_value(re.compile("Asia/Kath?mandu"))


def test_a_bar_narrows_the_search_to_its_time(page, seat):
    seat.act("files.list")

    visit(page, f"audit?q=seat:{seat.name}").locator(".audit-histogram a").last.click()

    expect(page.get_by_label("Search the audit")).to_have_value(re.compile(rf"since:\S+ until:\S+ seat:{seat.name}$"))
    expect(page.locator(ROWS).first).to_contain_text("succeeded")


def test_markup_and_direction_characters_show_as_text(page, seat):
    seat.act("files.create", path="<img src=x>\u202etxt.exe", text="<script>alert(1)</script>")

    visit(page, "audit?q=%22%3Cimg+src=x%3E%22").get_by_role("link", name="create <img src=x>⟨U+202E⟩txt.exe").click()

    expect(page.locator(".story h2")).to_contain_text("create <img src=x>⟨U+202E⟩txt.exe")
    expect(page.locator(".diff")).to_contain_text("<script>alert(1)</script>")


def test_a_search_with_no_match_says_what_to_do(page):
    expect(visit(page, "audit?q=%22+zzzqqq").get_by_role("link", name="Show all events")).to_be_visible()


def test_a_search_is_exported(page, seat):
    seat.act("files.list")
    press(visit(page, f"audit?q=seat:{seat.name}+tool:files"), "Export")

    with page.expect_download() as download:
        page.get_by_role("link", name="As JSON Lines", exact=True).click()

    events = [json.loads(line)["event"] for line in download.value.path().read_text().splitlines()]
    assert events == ["action.requested", "action.succeeded"]


def test_a_payload_is_erased_from_its_page(page, console, seat):
    [event] = console.items("/audit", q=f"seat:{seat.name} event:seat.created")

    press(visit(page, f"audit/events/{event['seq']}"), "Erase the payload")
    confirm(page)

    expect(page.get_by_text("The payload of this event was erased.")).to_be_visible()
    assert console.call("GET", f"/audit/events/{event['seq']}")["payload"] is None


def test_a_break_is_found_acknowledged_and_still_shown(own_console, browsers):
    page = visit(browsers.signed_in(own_console), "audit")
    press(page, "Chain holds")
    expect(page.locator("#public-key")).to_have_text(own_console.call("GET", "/audit/chain")["public_key"])
    alter(own_console, 1, "action = 'a/b', time = 'never', payload = '[1]'")

    press(page, "Verify now")
    expect(page.locator("#fault")).to_contain_text("Event 1 was altered")
    expect(page.locator("#banners")).to_contain_text("The audit does not verify")
    expect(page.locator(".at-fault .kind")).to_contain_text("altered")
    assert_accessible(page)
    press(page, "Export")
    expect(page.locator("#export")).to_contain_text("no export is signed")
    page.keyboard.press("Escape")
    press(page, "It cannot be repaired…")
    page.get_by_label("What you know of the cause").fill("a bad disk")
    press(page, "Acknowledge")

    expect(page.locator("#banners")).not_to_contain_text("The audit does not verify")
    press(page, "Chain holds since a break")
    page.locator("#chain").get_by_role("link").click()
    expect(page.locator("#steps")).to_contain_text(re.compile("a bad disk.*Event 1 was altered", re.DOTALL))


def test_a_row_says_how_a_command_stands(page, seat):
    seat.act("shell.run", command="exit 3")
    seat.act("shell.run", command="touch new.txt")

    visit(page, f"audit?q=seat:{seat.name}+tool:shell.run")
    expect(page.locator(f"{ROWS} .badge")).to_have_text(["pending", "exit 3"])
