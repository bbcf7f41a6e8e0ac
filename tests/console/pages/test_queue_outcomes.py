"""The queue says what happened and what waits, also when that is not what was asked for."""

from playwright.sync_api import expect

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Connector, Site, remove_all
from tests.console.pages.browsing import assert_accessible, press, visit
from tests.console.pages.test_queue import ask, card, keys, ready, status
from tests.support.computers import html, ref
from tests.support.sites import site

PHONE = {"viewport": {"width": 375, "height": 700}}


def test_a_batch_reports_what_became_of_each_card_and_carries_its_note(page, console):
    seat = console.seat(files={"a.txt": "one\ntwo\nthree\n", "b.txt": "one\n"})
    edits = [seat.act("files.edit", path="a.txt", old=word, new=word.upper()) for word in ("one", "two", "three")]
    seat.act("files.edit", path="b.txt", old="one", new="1")
    visit(page, "approvals").get_by_label("Select all").check()
    page.get_by_label("Note for the agents").fill("run the tests next")
    expect(card(page)).to_have_count(4)
    (seat.workspace / "b.txt").write_text("one, by hand\n")
    press(page, "Approve 4 once")

    expect(page.locator("#outcomes")).to_contain_text("Approved 4: 1 failed, 3 done.")
    expect(page.locator("#outcomes li").first).to_contain_text("Edit b.txt The target changed")
    assert (seat.workspace / "a.txt").read_text() == "ONE\nTWO\nTHREE\n"
    assert seat.wait(edits[0])["approval"]["note"] == "run the tests next"
    assert_accessible(page)

    # The failure outlasts the next answer.
    later = ask(seat)
    card(page).get_by_label("Note for the agent").fill("and commit")
    press(page, "Approve")
    expect(page.locator("#outcomes li a")).to_have_text(["Edit b.txt", "Create new.txt"])
    assert seat.wait(later)["approval"]["note"] == "and commit"
    press(page, "Dismiss")
    expect(page.locator("#outcomes")).to_be_empty()


def test_a_batch_warns_of_a_stale_card_further_down_and_a_tick_keeps_the_place(page, seat):
    seat.act("files.create", path="long.txt", text="line\n" * 80)
    seat.act("files.edit", path="a.txt", old="one", new="two")
    (seat.workspace / "a.txt").write_text("by hand\n")
    keys(visit(page, "approvals"), "x", "j")
    stale = card(page).get_by_text("The text that it would replace has changed")
    expect(stale).to_be_in_viewport()
    keys(page, "x")
    expect(page.locator("#several")).to_contain_text("1 of the selected cards can no longer work")
    expect(stale).to_be_in_viewport()
    press(page, "Approve 2 once")
    expect(page.locator("#outcomes li").first).to_contain_text("The target changed after the card was made")


def test_an_http_error_and_a_time_limit_read_the_same_everywhere(page, console):
    with site({}) as web:
        seat = console.seat(private_hosts=[web.host])
        seat.act("shell.run", command="sleep 60", timeout=1)
        seat.act("web.request", method="POST", url=web.url, body={})
        press(visit(page, "approvals"), "Approve")
        expect(page.locator("#outcomes .badge")).to_have_text("HTTP 404")
    for path in (f"seats/{seat.name}", f"audit?q=seat:{seat.name}"):
        expect(visit(page, path).locator("main .badge.bad")).to_have_text(["HTTP 404", "timed out"])
    assert "(HTTP 404) send" in console.cli("action", "list", "--seat", seat.name).stdout


def test_an_edited_command_that_returns_says_so_and_keeps_its_note(page, seat):
    action = seat.act("shell.run", command="echo two >> a.txt")
    visit(page, "approvals").get_by_label("Note for the agent", exact=True).fill("three, not two")
    press(page, "Edit")
    page.locator(".drawer textarea").first.fill("echo three >> a.txt; exit 3")
    press(page, "Approve as edited")

    expect(page.locator("#outcomes")).to_contain_text("its changes wait on a new card")
    ready(page, "You approved this command as you had edited it")
    press(page, "Approve")
    expect(page.locator("#outcomes")).to_contain_text("exit code 3. Its changes were applied.")
    assert seat.wait(action)["approval"]["note"] == "three, not two"


def test_a_card_says_when_its_seat_is_paused_and_when_its_file_has_changed(page, console, seat):
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    ready(visit(page, "approvals"), "a.txt")
    console.call("POST", f"/seats/{seat.name}/pause")
    expect(card(page).locator(".obstacle")).to_contain_text(f"{seat.name} is paused")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("The card goes on waiting")
    assert status(seat, action) == "pending"

    (seat.workspace / "a.txt").write_text("one, by hand\n")
    console.call("POST", f"/seats/{seat.name}/resume")
    expect(card(page).locator(".obstacle")).to_contain_text("This can no longer work. Its target has changed")
    expect(card(page).get_by_role("button")).to_have_text(["Send backb", "Denyd"])
    assert_accessible(page)
    press(page, "Send back")
    ended = seat.wait(action)
    assert (ended["status"], ended["error"]["code"]) == ("cancelled", "stale_card")


def test_a_card_says_when_its_connector_is_removed(page, console, seat, tmp_path):
    upstream = Site(Script(tmp_path))
    try:
        upstream.script.offer("erase")
        seat.act(Connector(console, upstream.choices).trust().tool("erase"))
        ready(visit(page, "approvals"), "erase")
    finally:
        remove_all(console)
        upstream.stop()
    expect(card(page).locator(".obstacle")).to_contain_text("its connector was removed")


def test_a_card_says_when_its_browser_has_closed(browsers, own_console):
    browsers.expect_error("404")
    with site({"*": html("<button>Save</button>")}) as shop:
        seat = own_console.seat(private_hosts=[shop.host])
        click = seat.act("browser.click", ref=ref(seat.act_approved("browser.open", url=shop.url), 'button "Save"'))
        assert own_console.call("GET", f"/approvals/{click['id']}/obstacle") == {"obstacle": None}
        own_console.stop()
    page = visit(browsers.signed_in(own_console.start()), "approvals")
    expect(card(page).locator(".obstacle")).to_contain_text("browser or desktop has closed")


def test_an_emptied_page_or_filter_says_what_still_waits(page, console, seat):
    action, idle = ask(seat), console.seat()
    visit(page, f"approvals?cursor={action['id']}")
    expect(page.locator("#empty-queue")).to_contain_text("1 earlier card still waits")
    visit(page, f"approvals?seat={idle.name}")
    expect(page.locator("#empty-queue")).to_contain_text("1 card from other seats waits")
    console.answer(action, "deny")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_a_card_is_read_beside_a_selection_and_the_cursor_then_skips_none(page, seat):
    actions = [ask(seat, f"{number}.txt") for number in range(6)]
    keys(visit(page, "approvals"), "x", "j", "x")
    page.locator("#rows li a").last.click()
    expect(card(page).last.get_by_text("Not selected")).to_be_in_viewport()
    page.get_by_role("checkbox", name="Create 2.txt").check()
    press(page, "Approve 3 once")
    expect(page.locator("#rows li")).to_have_count(3)
    ready(page, "3.txt")
    assert {status(seat, each) for each in actions[3:]} == {"pending"}


def test_a_card_that_fails_to_load_says_so_and_loads_when_asked(page, browsers, seat):
    browsers.expect_error("net::ERR_")
    ask(seat, "1.txt"), ask(seat, "2.txt")
    visit(page, "approvals").route("**/card", lambda route: route.abort())
    keys(page, "j")
    expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
    page.unroute("**/card")
    page.evaluate("document.getElementById('reload').click()")
    ready(page, "2.txt")


def test_on_a_phone_rows_name_their_seat_and_a_long_run_can_be_undone(browsers, console, seat):
    seat.act_approved("files.create", path="first.txt", text="")
    for _ in range(40):
        seat.act("files.list")
    ask(seat)
    page = visit(browsers.signed_in(console, **PHONE), "approvals")
    expect(page.locator("#rows .who")).to_be_in_viewport()
    assert page.locator("#rows .who").inner_text() == seat.name

    visit(page, f"seats/{seat.name}").locator(".entry").last.scroll_into_view_if_needed()
    undo, bar = page.get_by_role("button", name="Undo run"), page.locator("main > .bar").bounding_box()
    assert undo.bounding_box()["y"] >= bar["y"] + bar["height"]
    assert visit(page, "seats").url == page.root
