import json
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from console.local.data_folder import PRESENCE
from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.crews import Crews
from tests.support.models import ModelServer, Refuse, Say, call, in_order


def leave(console, hours):
    """As if the last visit had been that long ago."""
    presence = json.loads((console.home / PRESENCE).read_text())
    presence["last"]["time"] = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    (console.home / PRESENCE).write_text(json.dumps(presence))


def test_after_an_absence_the_dashboard_says_what_needs_you_and_then_what_happened(browsers, own_console):
    seat = own_console.seat()
    page = visit(browsers.signed_in(own_console, viewport={"width": 390, "height": 800}))
    with ModelServer() as server:
        crews = Crews(own_console, server)
        crews.finish(
            seat, in_order(Say("## Result\n\nAll **green**.", tokens=(100_000, 10_000))), task="Run the tests."
        )
        crews.finish(seat, in_order(Refuse(401)), task="Deploy.")
        lead = in_order(call("agents_delegate", children=[{"task": "Lint."}]), Say("Never mind."))
        crews.finish(seat, lambda asked: Refuse(401) if asked.task == "Lint." else lead(asked))
    seat.act("files.read", path=".env")
    seat.act("files.read", path="missing.txt")
    seat.act("shell.run", command="exit 3")
    seat.act("shell.run", command="""echo '"exit_code":1'""")
    own_console.answer(seat.act("files.create", path="no.txt", text="x"), "deny")
    seat.act("files.create", path="new.txt", text="x")
    expect(visit(page).locator("#away")).to_be_hidden()

    leave(own_console, hours=0.6)
    visit(page, "runs")
    visit(page)
    expect(page.locator("#away dt")).to_have_text(["Needs you", "Finished", "Failed", "Refused", "Spent"])
    expect(page.locator("#away-needs a")).to_have_text(["1 card to answer"])
    expect(page.locator("#away-finished")).to_contain_text("Run the tests. All green.")
    expect(page.locator("#away-failed a")).to_contain_text(["Lint.", "Deploy.", "missing.txt", "exit 3"])
    expect(page.locator("#away-failed .item").last).to_contain_text("Exit 3.")
    expect(page.locator("#away-refused a")).to_contain_text([".env"])
    expect(page.locator("#away-refused a")).to_have_count(1)
    expect(page.locator("#away-spent")).to_contain_text("$0.35")
    assert_accessible(page)
    press(page, "Dismiss")
    expect(page.locator("#away")).to_be_hidden()

    leave(own_console, hours=0.6)
    expect(visit(page).locator("#away-spent dd")).to_have_text("Nothing")

    badges = visit(page, "audit?q=event:run.ended").locator("main li .badge")
    expect(badges).to_have_text(["succeeded", "failed", "failed", "succeeded"])
