"""The Reviews page in a real browser, with real drafts."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.drafts import draft_of, result, shell, start_server
from tests.support.launches import ended, start
from tests.support.projects import FILES, LINES, sh

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
NOTIFICATIONS = """window.notified = []; document.hasFocus = () => false;
window.Notification = class { static permission = "granted"; constructor(_, { body }) { notified.push(body); } };"""
COMMIT = "git -c user.name=agent -c user.email=agent@example.com commit -qam"


@pytest.fixture
def seat(console):
    made = console.seat(FILES, preset="draft")
    sh(made.workspace, "git init -qb main; git add -A; git commit -qm first")
    yield made
    for draft in console.items("/drafts", status="open"):
        console.call("POST", f"/drafts/{draft['id']}/discard")


def review(page, seat):
    return visit(page, f"reviews/{draft_of(seat)['id']}")


def file(page, path):
    return page.locator(".file").filter(has=page.locator("summary").get_by_text(path, exact=True))


def test_a_submitted_draft_is_counted_reviewed_landed_and_undone(page, seat):
    page.add_init_script(NOTIFICATIONS)
    expect(visit(page, "reviews").locator(".empty")).to_contain_text("Nothing to review")
    shell(seat, f"sed -i 's/line 3$/line three/' a.txt; {COMMIT} 'Spell out a number'")
    shell(seat, f"echo {PNG} | base64 -d > src/logo.png; echo 'export A=1' > .envrc; mkdir dist; touch dist/a run.log")
    start_server(seat)
    shell(seat, "echo '1 failed'; exit 3")
    result(seat, "files.edit", path="src/c.txt", old="c", new="<script>alert(1)</script>")
    result(seat, "draft.submit", title="Spell out <b>numbers</b>", summary="All tests pass. See `a.txt`.")
    expect(page.locator("#submitted")).to_have_text("1")
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    assert page.evaluate("notified") == ["A draft is waiting for review."]
    expect(page.locator("#drafts")).to_contain_text("Spell out <b>numbers</b>")
    page.keyboard.type("j\n")

    expect(page.locator("#summary")).to_contain_text("All tests pass.")
    expect(page.locator(".command .badge")).to_have_text(["exit 3", "running", "exit 0", "exit 0"])
    expect(page.locator("#commands")).to_contain_text("1 file edit came after")
    expect(page.locator(".overview")).to_contain_text(re.compile("Spell out a number.*dist/.*run.log", re.DOTALL))
    expect(page.locator("#file-tree li")).to_have_text(["src/", "c.txt+1 −1", "logo.png", ".envrc+1", "a.txt+1 −1"])
    press(page, "Make a preview")
    assert "a.txt" in page.request.get(page.get_by_role("link", name="Open the preview").get_attribute("href")).text()
    file(page, "src/logo.png").scroll_into_view_if_needed()
    expect(page.locator(".pictures img")).to_have_js_property("naturalWidth", 1)
    assert_accessible(page)

    page.keyboard.press("l")
    expect(page.locator("#landing")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#landing .problem")).to_contain_text("Tick each file that later runs by itself")
    # Work that comes after the page was opened does not land with it.
    shell(seat, "echo late > late.txt")
    expect(page.locator("#moved")).to_be_attached()
    page.locator("#landing").get_by_label(".envrc").check()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answers")).to_contain_text(re.compile(r"Landed 4 files\s+with commits"))
    expect(page.locator(".file summary .mono")).to_have_text(["late.txt"])
    assert sh(seat.workspace, "git log -1 --format=%s") == "Spell out a number"
    assert not (seat.workspace / "late.txt").exists()

    press(page, "Undo")
    confirm(page)
    expect(page.locator("#answers")).to_contain_text("The landing was undone.")
    assert sh(seat.workspace, "git status --short; git log --format=%s") == "first"
    page.get_by_role("link", name="Spell out a number").click()
    expect(page.locator(".file summary .mono")).to_have_text(["a.txt"])


def test_comments_reach_the_agent_and_a_mark_lapses_when_its_file_changes(page, seat):
    shell(seat, "sed -i 's/line 3$/line three/' a.txt b.txt")
    result(seat, "draft.submit", title="Numbers")
    review(page, seat).keyboard.type("jnc")
    page.keyboard.type("Keep this.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("tr.removed + .remark")).to_contain_text(re.compile(r"not yet sent.*Keep this\.", re.DOTALL))
    file(page, "b.txt").locator("tr.added td").nth(1).click()
    page.keyboard.type("Never mind.")
    press(page, "Add comment")
    press(file(page, "b.txt"), "Delete")
    expect(page.locator(".remark")).to_have_count(1)
    assert "feedback" not in result(seat, "files.list")

    file(page, "a.txt").locator("summary").focus()
    with page.expect_response("**/viewed"):
        page.keyboard.press("v")
    with page.expect_response("**/viewed"):
        page.keyboard.press("v")
    expect(page.locator("#viewed-count")).to_have_text("2")
    page.keyboard.press("s")
    page.get_by_label("Message").fill("Add a test.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#returned")).to_contain_text("with its next result")
    expect(page.locator("#submitted")).to_have_text("")
    feedback = result(seat, "files.edit", path="a.txt", old="line 9\n", new="line nine\n")["feedback"]
    assert feedback.endswith("Add a test.\n\na.txt, removed line 3:\n> line 3\nKeep this.")
    expect(page.locator("#returned")).to_contain_text("The agent has it.")

    page.get_by_role("link", name="Show what is new").click()
    expect(page.locator(".added")).to_have_text([re.compile("line nine")])
    page.get_by_role("link", name="All changes").click()
    expect(file(page, "a.txt")).to_contain_text("changed since you viewed it")
    expect(file(page, "a.txt").get_by_label("Viewed")).not_to_be_checked()
    expect(file(page, "b.txt").get_by_label("Viewed")).to_be_checked()


def test_a_conflict_shows_first_and_is_handed_back_while_other_files_land(page, console, seat):
    shell(seat, "sed -i 's/line 3$/theirs/' a.txt b.txt")
    result(seat, "shell.run", {"Seatwarden-Run": "other"}, command="echo more >> b.txt")
    (seat.workspace / "a.txt").write_text(LINES.replace("line 3\n", "mine\n"))
    expect(review(page, seat).locator("#conflicts")).to_contain_text("a.txt")
    expect(page.locator("#obstacles")).to_contain_text(f"draft of {seat.name} also changes b.txt")
    page.keyboard.type("jjx")
    page.locator("#land").click()
    expect(page.get_by_label("Chosen files (1)")).to_be_checked()
    press(page, "Land")
    expect(page.locator("#answers")).to_contain_text("Landed 1 file")
    assert ["theirs" in (seat.workspace / name).read_text() for name in ("a.txt", "b.txt")] == [False, True]

    press(page, "Hand it back")
    confirm(page)
    expect(page.locator("#returned")).to_be_visible()
    expect(page.locator("#conflicts")).to_contain_text("still have conflict markers in a.txt")
    expect(page.locator("#hand-back")).to_have_count(0)
    read = result(seat, "files.read", path="a.txt")
    assert "<<<<<<<" in read["text"] and "Resolve the conflicts in a.txt." in read["feedback"]
    shell(seat, "sed -i '/^[<=>]/d' a.txt")
    review(page, seat).locator("#land").click()
    expect(page.locator("#landing")).to_contain_text("The branch also gets your own uncommitted work in a.txt")
    page.get_by_label("Name of the branch").fill("both")
    press(page, "Land")
    expect(page.locator("#answers")).to_contain_text("as the branch both")
    assert "mine\ntheirs" in sh(seat.workspace, "git show both:a.txt")
    page.locator("#answers .outcome a").click()
    expect(page.locator("#story")).to_contain_text(re.compile("You asked to land.*You made the request", re.DOTALL))


def test_a_review_names_a_program_that_failed_and_a_moved_file_shows_and_lands_as_one(page, console, seat):
    started = start(console, seat.workspace, "mv a.txt z.txt; sed -i 3d z.txt; touch new; exit 3", seat=seat.name)
    ended(console, started)
    expect(visit(page, f"reviews/{started['draft']}").locator("#summary")).to_contain_text("ended with exit code 3")
    expect(page.locator(".file summary .mono.path")).to_have_text(["new", "a.txt → z.txt"])
    expect(page.locator("tr.added, tr.removed")).to_have_text([re.compile("line 3")])

    page.get_by_label("Choose z.txt").check()
    page.locator("#land").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".file summary .mono.path")).to_have_text(["new"])
    assert sh(seat.workspace, "git status -s") == " D a.txt\n?? z.txt"


def test_typing_neither_lands_nor_discards_and_a_discarded_draft_comes_back(browsers, console, seat):
    shell(seat, "echo new > new.txt")
    page = review(browsers.signed_in(console, viewport={"width": 360, "height": 700}), seat)
    assert page.evaluate("const main = document.querySelector('main'); main.scrollWidth <= main.clientWidth")
    for sentence in ("looks good, land it\n", "do not discard\n"):
        page.keyboard.type(sentence)
        expect(page.locator("#toasts")).to_contain_text("looked like typing")
        expect(page.locator("dialog[open]")).to_have_count(0)
        page.keyboard.press("Escape")
    # Someone who types slowly gets as far as a dialog, which the rest of their words can only close.
    for first in "ld":
        page.keyboard.press(first)
        expect(page.locator("dialog[open]")).to_have_count(1)
        page.keyboard.type("ater\n")
        expect(page.locator("dialog[open]")).to_have_count(0)
    assert (draft_of(seat)["status"], (seat.workspace / "new.txt").exists()) == ("open", False)

    press(page, "Discard")
    confirm(page)
    expect(page.locator("#answers")).to_contain_text("Discarded")
    press(page, "Restore")
    expect(page.locator("#land")).to_be_in_viewport()
    assert draft_of(seat)["status"] == "open"
    page.locator("#land").click()
    press(page, "Land")
    expect(page.locator(".empty")).to_contain_text("All of it has landed")
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()


def test_a_huge_review_comes_in_parts_and_only_real_pictures_are_served(page, console, seat):
    console.call("PUT", "/secrets/PICTURE_KEY", {"value": "hunter2-9f8e7d6c"})
    shell(seat, "mkdir -p many && for n in $(seq 1000 1509); do seq 20 > many/$n.txt; done; seq 5000 > long.txt")
    shell(seat, "printf '<svg onload=alert(1)>\\0' > fake.png")
    shell(seat, f"(echo {PNG} | base64 -d; echo c6d7e8f9-2retnuh | rev) > leak.png")
    review(page, seat)
    expect(page.locator(".file")).to_have_count(500)
    assert page.locator(".diff tr").count() < 4000
    file(page, "many/1499.txt").scroll_into_view_if_needed()
    expect(file(page, "many/1499.txt").locator(".added")).to_have_count(20)
    page.get_by_role("link", name="More files").click()
    for name in ("fake.png", "leak.png"):
        file(page, name).scroll_into_view_if_needed()
        expect(file(page, name)).to_contain_text("cannot be shown here")
    address = page.get_by_role("button", name="Show this large diff").get_attribute("hx-get").rpartition("=")[0]
    for name in ("fake.png", "leak.png"):
        url = f"{console.url}{address}={file(page, name).get_attribute('data-file')}&side=after"
        assert page.request.get(url).status == 404
    press(page, "Show this large diff")
    page.get_by_role("button", name="Show more").click()
    expect(file(page, "long.txt").locator(".added")).to_have_count(3999)
    console.call("DELETE", "/secrets/PICTURE_KEY?unmask=true")


def test_a_runs_net_change_has_each_file_once_and_one_line_for_a_build(page, console):
    seat = console.seat(FILES | {".gitignore": "_build/\n", "docs/index.md": "Docs\n"}, preset="autonomous")
    sh(seat.workspace, "git init -qb main; git add -A; git commit -qm first")
    run = seat.act("files.edit", path="a.txt", old="line 3\n", new="first try\n")["run"]
    result(seat, "files.create", path="scratch.txt", text="x")
    build = "mkdir -p docs/_build/html; for n in $(seq 20); do seq 5000 > docs/_build/html/$n.html; done"
    shell(seat, f"sed -i 's/first try/second try/' a.txt; rm scratch.txt; git add a.txt; {build}")
    result(seat, "files.edit", path="b.txt", old="line 3\n", new="the run's\n")
    sh(seat.workspace, "sed -i 's/line 20/mine/' b.txt")
    visit(page, f"runs/{run}").get_by_role("link", name="Files changed").click()
    expect(page.locator(".added td:last-child")).to_have_text(["second try", "the run's"])
    expect(page.locator(".removed td:last-child")).to_have_text(["line 3", "line 3"])
    expect(page.locator(".lines li")).to_have_text([re.compile(r"^\.git/"), "docs/_build/20 files"])
    expect(file(page, "b.txt")).to_contain_text("shown step by step")
