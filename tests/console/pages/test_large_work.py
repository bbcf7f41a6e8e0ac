"""A card with many files comes in pages that leave nothing out, and long work shows how far it has got."""

from contextlib import ExitStack

from playwright.sync_api import expect

from agents.confine import locks
from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.drafts import draft_of, shell
from tests.support.terminals import terminal

NAMES = [f"f{number}" for number in range(100, 160)]
GENERATE = "for n in {100..159}; do printf '%05000d\\n' $n > f$n; done"


def test_every_file_of_a_large_card_can_be_seen_everywhere(page, console, seat):
    action = seat.act("shell.run", command=GENERATE)
    (listed,), whole = console.items("/approvals"), console.card(action)["preview"]["files"]
    shown = len(listed["preview"]["files"])
    assert [file["path"] for file in whole] == NAMES
    assert (listed["preview"]["files"], listed["more_files"]) == (whole[:shown], 60 - shown) and 0 < shown < 20
    assert f"Only {shown} of its 60 files" in listed["preview"]["warnings"][-1]

    path, paged, cursor = f"/approvals/{action['id']}/files", [], "0"
    while cursor:
        reply = console.call("GET", path, digest=listed["digest"], cursor=cursor)
        paged, cursor = paged + reply["items"], reply["next"]
    assert paged == whole
    assert console.api.get(path, params={"digest": "other"}).status_code == 409
    assert console.api.get(path, params={"digest": listed["digest"], "cursor": -1}).is_client_error

    with terminal(console, "approvals", "watch") as screen:
        printed = screen.expect("? more ")
    assert all(f"created {name}" in printed for name in NAMES) and "Only" not in printed

    expect(visit(page, "approvals").get_by_text("There are 60 files in all")).to_be_visible()
    files = page.locator(".card:visible .panel > header .mono.path")
    while (count := files.count()) < len(NAMES):
        page.evaluate("document.querySelector('.card .case > button')?.scrollIntoView()")
        expect(files).not_to_have_count(count)
    expect(files).to_have_text(NAMES)
    press(page, "Approve")
    assert seat.wait(action)["status"] == "succeeded"


def test_a_slow_landing_shows_its_progress_until_it_ends(page, console):
    seat = console.seat(files={"a.txt": "one\n"}, preset="draft")
    shell(seat, "echo two > a.txt")
    draft = draft_of(seat)["id"]
    digest, title = console.call("GET", f"/drafts/{draft}")["digest"], f"Landing the draft of {seat.name}"
    visit(page, "reviews")
    with ExitStack() as started:
        with locks.writing([seat.workspace]):
            screen = started.enter_context(terminal(console, "draft", "land", draft, "--digest", digest))
            screen.expect(title)
            expect(page.get_by_role("progressbar", name=title)).to_be_visible()
            assert [task["draft"] for task in console.items("/progress")] == [draft]
            assert_accessible(page)
        screen.expect("Landed 1 file")
    expect(page.get_by_role("progressbar")).to_have_count(0)
