import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from console.local.data_folder import DATABASE
from tests.console.pages.browsing import assert_accessible, confirm, press, visit

ASK = '[[rule]]\nname = "careful"\ndecision = "ask"\ntool = "files.edit"\n'


def test_a_story_grows_as_the_action_goes_and_ends_with_its_undo(page, console, seat):
    version = console.set_policy(ASK)["version"]
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    steps = visit(page, f"actions/{action['id']}").locator(".story-steps > li")

    expect(steps).to_have_text([re.compile(rf"Decided by careful,\s+under policy version {version}")])
    expect(page.locator(".diff .added")).to_contain_text("two")
    console.approve(action, note="Go on.")
    expect(steps.nth(1)).to_contain_text(re.compile(r"You approved it once\..*Go on\.", re.DOTALL))
    expect(steps.nth(2)).to_contain_text("It succeeded.")
    assert_accessible(page)
    press(page, "Undo")
    confirm(page)

    expect(steps.last).to_contain_text("Its changes were undone.")
    assert (seat.workspace / "a.txt").read_text() == "one\n"


def test_a_story_shows_a_commands_output(page, seat):
    action = seat.act("shell.run", command="seq 41 42")

    expect(visit(page, f"actions/{action['id']}").locator(".story pre").last).to_have_text("41\n42")


def test_the_audit_alone_tells_the_story_once_the_working_data_is_gone(page, console, seat):
    action = seat.act("files.delete", path="a.txt")
    console.answer(action, "deny", note="Keep it.")
    with closing(sqlite3.connect(console.home / DATABASE, timeout=60, isolation_level=None)) as database:
        database.execute("DELETE FROM agents_action WHERE id = ?", [action["id"]])

    visit(page, f"actions/{action['id']}")

    expect(page.locator(".story h2")).to_have_text(f"{seat.name} asked to delete a.txt denied")
    for told in ("preset:ask", "You said no.", "Keep it.", "comes from the audit"):
        expect(page.locator(".story")).to_contain_text(told)


def test_an_unknown_action_says_where_else_to_look(page, browsers):
    browsers.expect_error("404")

    expect(visit(page, "actions/nothing").locator("main")).to_contain_text("look in its archives")
