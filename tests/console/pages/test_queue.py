import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.consoles import until
from tests.support.hooks import seated
from tests.support.sites import Raw, Reply, site


def ask(seat, name="new.txt", text="hello\n"):
    return seat.act("files.create", path=name, text=text)


def status(seat, action):
    return seat.api.get(f"/actions/{action['id']}").json()["status"]


def card(page):
    return page.locator(".card:visible")


def ready(page, text):
    """Wait until the card with that text can be answered."""
    shown = card(page).filter(has=page.locator(".case", has_text=text))
    expect(shown.get_by_role("button", name="Deny")).to_be_enabled()


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def test_a_card_arrives_with_its_diff_and_approving_it_changes_the_file(page, seat):
    expect(visit(page, "approvals").get_by_text("Nothing is waiting for you")).to_be_visible()
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    expect(card(page).get_by_role("heading")).to_have_text(f"{seat.name} wants to edit a.txt")
    expect(card(page).locator(".removed td:last-child, .added td:last-child")).to_have_text(["one", "two"])
    expect(page).to_have_title("(1) Approvals · Seatwarden")
    press(page, "Approve")
    assert seat.wait(action)["status"] == "succeeded"
    assert (seat.workspace / "a.txt").read_text() == "two\n"
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    expect(page).to_have_title("Approvals · Seatwarden")


def test_two_conversations_in_one_repository_can_be_told_apart(page, seat):
    for ending, first in (("a1b2c3", "ls"), ("d4e5f6", "cat a.txt")):
        hook = seated(seat, session=f"01a2b3c4-0000-7000-8000-000000{ending}")
        assert hook.run(first).allowed and hook.run("pytest").denial
    expect(visit(page, "approvals").locator(".rows .who")).to_contain_text(["a1b2c3", "d4e5f6"])
    expect(card(page).locator(".meta")).to_contain_text("Before this: run ls")
    expect(card(page).locator(".grants")).to_contain_text("any code, run as you")
    assert "d4e5f6" in seat.console.cli("approvals", "list").stdout


def test_the_queue_is_worked_through_by_keyboard(page, seat):
    first, second, third = (ask(seat, name) for name in ("1.txt", "2.txt", "3.txt"))
    keys(visit(page, "approvals"), "j")
    ready(page, "2.txt")
    keys(page, "a")
    ready(page, "3.txt")
    keys(page, "k")
    ready(page, "1.txt")
    keys(page, "n")
    page.keyboard.type("add a date")
    keys(page, "Enter")
    ready(page, "3.txt")
    keys(page, "d")
    assert [seat.wait(each)["status"] for each in (first, second, third)] == ["denied", "succeeded", "denied"]
    assert seat.wait(first)["approval"]["note"] == "add a date"
    keys(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Approve once")


def test_a_card_that_has_just_arrived_takes_no_key(page, seat):
    # The key goes down in the same turn in which the card is shown, as no hand could manage by chance.
    visit(page, "approvals").evaluate(
        """() => new MutationObserver(() => document.body.dispatchEvent(
            new KeyboardEvent("keydown", { key: "a", bubbles: true })
        )).observe(document.getElementById("cards"), { childList: true })"""
    )
    action = ask(seat)
    ready(page, "new.txt")
    assert status(seat, action) == "pending"


def test_a_key_meant_for_a_card_that_was_answered_elsewhere_answers_no_other(page, console, seat):
    first, second = ask(seat, "1.txt"), ask(seat, "2.txt")
    ready(visit(page, "approvals"), "1.txt")
    console.answer(first, "deny")
    expect(page.get_by_text("That card needs no answer any more")).to_be_visible()
    keys(page, "a", "j")
    ready(page, "2.txt")
    assert status(seat, second) == "pending"


def test_a_key_that_is_held_down_answers_one_card(page, seat):
    first, second = ask(seat, "1.txt"), ask(seat, "2.txt")
    visit(page, "approvals").keyboard.down("a")
    ready(page, "2.txt")
    page.keyboard.down("a")
    page.keyboard.up("a")
    keys(page, "d")
    assert [seat.wait(each)["status"] for each in (first, second)] == ["succeeded", "denied"]


def test_typed_text_and_focus_survive_arrivals_and_an_answer_elsewhere(page, console, seat):
    first = ask(seat, "1.txt")
    note = visit(page, "approvals").get_by_label("Note for the agent", exact=True)
    note.fill("half a thought")
    ask(seat, "2.txt")
    expect(page.locator("#rows li")).to_have_count(2)
    console.approve(first)
    expect(card(page).get_by_text("This card needs no answer any more")).to_be_visible()
    expect(card(page).get_by_role("button", name="Deny")).to_be_disabled()
    expect(note).to_have_value("half a thought")
    expect(note).to_be_focused()


def test_a_grant_names_the_cards_that_it_releases_and_releases_no_later_one(page, seat):
    actions = [ask(seat, "1.txt"), ask(seat, "2.txt"), seat.act("files.delete", path="a.txt")]
    expect(card(visit(page, "approvals"))).to_contain_text("also allows changes anywhere in the workspace")
    expect(card(page)).to_contain_text("also approves 2 other waiting cards")
    expect(card(page).locator(".releases li")).to_have_text(["Create 2.txt", "Delete a.txt"])
    assert_accessible(page)
    late = ask(seat, "late.txt")
    press(page, "For this run")
    assert [seat.wait(each)["status"] for each in actions] == ["succeeded"] * 3
    ready(page, "late.txt")
    assert status(seat, late) == "pending"


def test_the_cursor_passes_a_released_card_that_leaves_the_list_late(page, seat):
    _, released = ask(seat, "1.txt"), ask(seat, "2.txt")
    expect(card(visit(page, "approvals"))).to_contain_text("also approves 1 other waiting card")
    ask(seat, "late.txt")

    def without_release(route):
        route.continue_(post_data=route.request.post_data.replace("release=", "held="))

    page.route(lambda url: url.endswith("/answer"), without_release)
    press(page, "For this run")
    ready(page, "2.txt")
    seat.console.approve(released)
    ready(page, "late.txt")


def slowed(page):
    """Every request takes half a second longer. Returns a list of the answers that the page sends."""
    conditions = {"offline": False, "latency": 500, "downloadThroughput": -1, "uploadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", conditions)
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data))
    return sent


def answered_elsewhere(page, console, action):
    console.answer(action, "deny")
    expect(page.get_by_text("That card needs no answer any more")).to_be_visible()
    keys(page, "n")


def answered_elsewhere_once_the_note_is_open(page, console, action):
    keys(page, "n")
    console.answer(action, "deny")
    expect(card(page).get_by_text("This card needs no answer any more")).to_be_visible()


def edit_form_open(page, console, action):
    keys(page, "e")
    expect(page.get_by_label("text")).to_be_focused()
    keys(page, "Escape", "n")


def next_card_loading(page, console, action):
    keys(page, "j", "n")


def no_key_at_all(page, console, action):
    pass


@pytest.mark.parametrize(
    "mishap",
    [answered_elsewhere, answered_elsewhere_once_the_note_is_open, edit_form_open, next_card_loading, no_key_at_all],
)
def test_typing_that_misses_its_field_answers_no_card(page, console, seat, mishap):
    first, *others = (ask(seat, f"{number}.txt") for number in range(3))
    ready(visit(page, "approvals"), "0.txt")
    sent = slowed(page)
    mishap(page, console, first)
    page.keyboard.type("a wrong path, just ask dad\n", delay=50)
    # A key that is meant still works, and is the first to send anything.
    keys(page, "Escape")
    page.locator("#rows li a").last.click()
    ready(page, "2.txt")
    keys(page, "d")
    assert (seat.wait(others[1])["status"], status(seat, others[0])) == ("denied", "pending")
    expect(page.get_by_text("Denied.")).to_be_visible()
    assert len(sent) == 1


def test_a_note_with_no_field_is_ignored_however_slowly_it_is_typed(page, seat):
    _, second = ask(seat, "1.txt"), ask(seat, "2.txt")
    page.clock.install()
    ready(visit(page, "approvals"), "1.txt")
    sent = slowed(page)
    keys(page, "j", "n")
    ready(page, "2.txt")
    for letter in "rad":
        page.clock.run_for(5000)
        keys(page, letter)
    expect(page.get_by_text("There is no field for what you type")).to_be_visible()
    keys(page, "Escape", "d")
    assert seat.wait(second)["status"] == "denied"
    expect(page.get_by_text("Denied.")).to_be_visible()
    assert len(sent) == 1


def test_what_must_always_ask_is_offered_no_grant_or_rule(page, seat):
    ask(seat, ".envrc")
    expect(card(visit(page, "approvals")).get_by_role("button")).to_have_text(["Approvea", "Edite", "Denyd"])


def test_a_rule_is_shown_and_can_be_edited_and_a_bad_one_loses_nothing(page, console, seat):
    action = ask(seat, "notes/1.txt")
    press(visit(page, "approvals"), "As a rule")
    rule = page.get_by_label("Rule to add")
    wider = rule.input_value().replace('match = ["notes/1.txt"]', 'match = ["notes/*"]')
    rule.fill(wider + "broken")
    press(page, "Save the rule and approve")
    expect(page.get_by_role("alert")).to_contain_text("line")
    expect(rule).to_have_value(wider + "broken")
    assert_accessible(page)
    rule.fill(wider)
    keys(page, "Control+Enter")
    assert seat.wait(action)["status"] == "succeeded"
    assert ask(seat, "notes/2.txt")["status"] == "succeeded"


def test_an_edit_changes_only_the_field_that_was_touched(page, seat):
    action = ask(seat, "draft.txt", text="\nmixed\r\nends\n")
    keys(visit(page, "approvals"), "e")
    page.get_by_label("path").fill("a.txt")
    press(page, "Approve as edited")
    expect(page.get_by_role("alert")).to_contain_text("exists")
    page.get_by_label("path").fill("final.txt")
    press(page, "Approve as edited")
    assert seat.wait(action)["approval"]["args"]["path"] == "final.txt"
    assert (seat.workspace / "final.txt").read_bytes() == b"\nmixed\r\nends\n"


def test_an_edit_that_policy_denies_is_reported_as_denied(page, seat):
    action = ask(seat)
    press(visit(page, "approvals"), "Edit")
    page.get_by_label("path").fill(".env.local")
    press(page, "Approve as edited")
    expect(page.get_by_text("Your edit was denied")).to_be_visible()
    assert seat.wait(action)["status"] == "denied"


def test_several_cards_are_all_shown_and_answered_together(page, seat):
    actions = [ask(seat, f"{number}.txt") for number in range(3)]
    keys(visit(page, "approvals"), "x", "j", "j", "x")
    expect(card(page).get_by_role("heading")).to_contain_text(["0.txt", "2.txt"])
    press(page, "Approve 2 once")
    ready(page, "1.txt")
    assert [seat.wait(actions[0])["status"], seat.wait(actions[2])["status"]] == ["succeeded", "succeeded"]
    assert status(seat, actions[1]) == "pending"


def test_each_of_several_answers_is_bound_to_its_own_digest(page, console, seat):
    stale, good = ask(seat, "1.txt"), ask(seat, "2.txt")
    visit(page, "approvals").get_by_label("Select all").check()
    boxes = page.locator("#rows [name=card]")
    # The list is read again after each change, which would mend the value.
    page.locator("#rows").evaluate("list => delete list.dataset.live")
    boxes.first.evaluate("(box, value) => { box.value = value }", f"{stale['id']}:{console.card(good)['digest']}")
    press(page, "Approve 2 once")
    expect(page.get_by_role("alert")).to_contain_text("Approved 1 of 2")
    assert [status(seat, stale), seat.wait(good)["status"]] == ["pending", "succeeded"]


def test_the_queue_is_filtered_by_seat_and_stays_so(page, console, seat):
    other = console.seat()
    ask(seat, "mine.txt"), ask(other, "theirs.txt")
    with visit(page, "approvals").expect_navigation():
        page.get_by_label("Seat", exact=True).select_option(other.name)
    ask(seat, "mine too.txt"), ask(other, "theirs too.txt")
    expect(page.locator("#rows .what")).to_have_text(["Create theirs.txt", "Create theirs too.txt"])


def test_two_tabs_stay_in_step(page, browsers, console, seat):
    other = visit(browsers.signed_in(console), "approvals")
    ask(seat)
    ready(other, "new.txt")
    press(visit(page, "approvals"), "Deny")
    expect(other.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_a_page_catches_up_after_the_console_was_killed(browsers, own_console):
    browsers.expect_error("net::ERR_|WebSocket")
    seat, page = own_console.seat(), browsers.signed_in(own_console)
    visit(page, "approvals")
    own_console.kill()
    expect(page.get_by_text("The console is out of reach")).to_be_visible()
    page.route("**/signed-in", lambda route: route.abort("connectionrefused"))
    own_console.start()
    action = ask(seat)
    page.unroute("**/signed-in")
    press(page, "Approve")
    assert seat.wait(action)["status"] == "succeeded"
    expect(page.get_by_text("The console is out of reach")).to_be_hidden()


def test_markup_and_direction_characters_show_as_text(page, seat):
    seat.api.headers["Seatwarden-Run"] = "<i>run"
    ask(seat, "<img src=x>\u202etxt.sh", text="</textarea><script>alert(1)</script>\u200b\x1b[2J\rover\n")
    expect(card(visit(page, "approvals"))).to_contain_text("<script>alert(1)</script>⟨U+200B⟩⟨U+001B⟩[2J⟨U+000D⟩over")
    press(page, "Edit")
    expect(page.get_by_label("text")).to_be_visible()
    assert page.locator("main :is(img, script, i)").count() == 0
    for path in ("approvals", "", f"seats/{seat.name}"):
        expect(visit(page, path).locator("main")).to_contain_text("<img src=x>⟨U+202E⟩txt.sh")
        assert page.locator("main :is(img, script, i)").count() == 0
        assert "\u202e" not in page.locator("main").inner_text()


def test_nothing_of_a_long_change_is_cut_or_out_of_reach_at_phone_width(browsers, console, seat):
    ask(seat, text="".join(f"line {number}\n" for number in range(2000)) + " " * 500 + "x" * 500 + "END\n")
    page = visit(browsers.signed_in(console, viewport={"width": 375, "height": 700}), "approvals")
    expect(page.locator(".added")).to_have_count(2001)
    assert page.locator(".diff").bounding_box()["width"] < 375
    expect(page.locator(".added").last).to_contain_text("END")


def test_a_rehearsed_command_shows_its_line_output_and_changes(page, seat):
    action = seat.act("shell.run", command="echo two >> a.txt; echo $((6 * 7)); exit 3")
    expect(card(visit(page, "approvals")).locator("pre")).to_have_text(
        ["echo two >> a.txt; echo $((6 * 7)); exit 3", "42"]
    )
    expect(card(page).get_by_role("heading")).to_have_text(f"{seat.name} wants to run a command")
    expect(card(page).locator(".added")).to_contain_text("two")
    expect(card(page).locator(".notice.wait")).to_have_text("The command failed with exit code 3.")
    assert_accessible(page)
    press(page, "Approve")
    assert seat.wait(action)["result"]["applied"]


def test_each_card_of_a_tainted_run_names_the_source_once(page, console):
    with site({"*": Reply(b"news", headers={"Content-Type": "text/plain"})}) as news:
        seat = console.seat(private_hosts=[news.host])
        seat.act_approved("web.fetch", url=news.url)
        seat.act("web.request", method="POST", url=f"{news.url}/post", body="the payload")
        ask(seat)
        ready(visit(page, "approvals"), "the payload")
        assert card(page).inner_text().count(f"outside content from {news.host}") == 1
        keys(page, "j")
        ready(page, "new.txt")
        assert card(page).inner_text().count(f"outside content from {news.host}") == 1


def test_an_unknown_outcome_waits_in_its_own_list_until_it_is_recorded(browsers, own_console):
    with site({"*": Raw()}) as lost:
        seat = own_console.seat(private_hosts=[lost.host])
        action = seat.act_approved("web.request", method="POST", url=lost.url)
    page = visit(browsers.signed_in(own_console), "approvals")
    expect(page.locator("#empty-queue")).to_contain_text("Check 1 action whose outcome is unknown")
    expect(page.get_by_text("Nothing is waiting for you")).to_have_count(0)
    expect(page.get_by_title("Unknown outcomes")).to_have_text("1")
    page.get_by_role("link", name="1 unknown").click()
    page.get_by_label("What you found").fill("not in their log")
    assert_accessible(page)
    press(page, "It did not happen")
    expect(page.get_by_text("Every outcome is known")).to_be_visible()
    assert "not in their log" in seat.wait(action)["error"]["message"]


def test_a_tab_that_is_not_looked_at_notifies_without_saying_what_of(page, seat):
    page.add_init_script(
        """document.hasFocus = () => false;
        window.told = [];
        window.Notification = class { static permission = "granted"; constructor(_, { body }) { told.push(body) } };"""
    )
    visit(page)
    ask(seat)
    assert until(lambda: page.evaluate("told")) == ["An action is waiting for you."]
