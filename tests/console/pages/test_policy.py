import re

from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit

NO_READS = '[[rule]]\nname = "no reads"\ndecision = "deny"\ntool = "files.read"\n'
NO_PUSHES = '[[rule]]\nname = "no pushes"\ndecision = "deny"\ntool = "shell.run"\nmatch = ["git push *"]\n'


def editor(page):
    return page.get_by_label("Rules, in TOML")


def review(page, toml):
    editor(page).fill(toml)
    press(page, "Review changes")


def save_button(page):
    return page.get_by_role("button", name="Save as version")


def save(page):
    with page.expect_navigation():
        save_button(page).click()


def test_a_policy_is_replayed_before_it_can_be_saved(page, console, seat):
    seat.act("files.read", path="a.txt")
    toml = f'\n{NO_READS}seats = ["{seat.name}"]\n'

    review(visit(page, "policy"), toml)

    expect(page.locator("#review .policy-changes")).to_have_text(f"allow → deny {seat.name}: read a.txt by no reads")
    assert console.call("GET", "/policy")["toml"] == ""
    assert_accessible(page)
    save(page)
    assert console.call("GET", "/policy")["toml"] == editor(page).input_value() == toml


def test_an_edit_withdraws_the_review(page):
    review(visit(page, "policy"), NO_READS)
    expect(save_button(page)).to_be_visible()

    editor(page).press("#")

    expect(save_button(page)).to_have_count(0)


def test_a_mistake_is_shown_at_its_line_and_the_text_stays(page):
    toml = NO_READS.replace("decision", "decison")

    review(visit(page, "policy"), toml)

    expect(page.get_by_role("alert")).to_contain_text('line 3: "decison" is not a known key')
    expect(page.locator("#lines li").nth(2)).to_have_class("bad")
    expect(editor(page)).to_have_value(toml)
    assert editor(page).evaluate("area => area.selectionStart") == toml.index("decison")


def test_a_version_saved_meanwhile_is_not_replaced_unseen(page, console):
    review(visit(page, "policy"), NO_READS)
    expect(save_button(page)).to_be_visible()
    console.set_policy(NO_PUSHES)

    save_button(page).click()

    expect(page.get_by_role("alert")).to_contain_text("was saved meanwhile")
    expect(editor(page)).to_have_value(NO_READS)
    assert console.call("GET", "/policy")["toml"] == NO_PUSHES
    press(page, "Review changes")
    expect(page.locator("#review .panel", has_text="Saved meanwhile")).to_contain_text("no pushes")
    expect(page.locator("#review .panel", has_text="Your changes")).to_contain_text("no reads")
    expect(save_button(page)).to_have_count(0)


def test_leaving_an_unsaved_draft_asks_first(page):
    editor(visit(page, "policy")).press_sequentially("# mine")
    page.on("dialog", lambda dialog: dialog.dismiss())

    with page.expect_event("dialog"):
        page.get_by_role("link", name="History").click(no_wait_after=True)

    expect(editor(page)).to_have_value("# mine")


def test_the_history_shows_each_change_and_brings_a_version_back(page, console):
    first = console.set_policy(NO_READS)["version"]
    console.set_policy(f"{NO_READS}# later\n")

    expect(visit(page, "policy/history").locator(".diff .added")).to_have_text([re.compile("# later")])
    assert_accessible(page)
    page.get_by_role("link", name=re.compile(rf"Version {first}\b")).click()
    page.get_by_role("link", name="Open in the editor").click()

    expect(editor(page)).to_have_value(NO_READS)


def test_an_action_is_tried(page, console, seat):
    console.set_policy(NO_PUSHES)

    visit(page, "policy").get_by_label("Tool", exact=True).fill("shell.run")
    press(page, "Try it")
    expect(page.locator("#decision")).to_contain_text('deny The rule "no pushes"')

    page.get_by_label("Arguments").fill("{oops")
    press(page, "Try it")
    expect(page.get_by_role("alert")).to_contain_text("Arguments: write them as a JSON object")

    page.get_by_label("Arguments").fill('{"cmd": "ls"}')
    press(page, "Try it")
    expect(page.get_by_role("alert")).to_contain_text("cmd: there is no such argument")


def test_trying_uses_the_unsaved_text_and_rehearses_a_command(page, console, seat):
    editor, decision = visit(page, "policy").get_by_label("Rules, in TOML"), page.locator("#decision")
    editor.fill('[[rule]]\ndecision = "deny"\ntool = "files.*"\nmatch = ["a.txt"\n\n[[rule]]')
    page.locator("#try [name=seat]").select_option(seat.name)
    page.get_by_label("Tool", exact=True).fill("shell.run")
    page.get_by_label("Arguments").fill('{"command": "touch b.txt"}')
    press(page, "Try it")
    expect(page.get_by_role("alert")).to_contain_text("line 4: ")
    expect(page.locator("#lines li").nth(3)).to_have_class("bad")

    editor.fill('[[rule]]\nname = "no b"\ndecision = "deny"\ntool = "files.*"\nmatch = ["b.txt"]')
    press(page, "Try it")
    expect(decision).to_contain_text("allow so far")
    press(page, "Rehearse it")
    for words in ('deny The rule "no b"', "created b.txt", "unsaved text"):
        expect(decision).to_contain_text(words)
    assert not (seat.workspace / "b.txt").exists() and console.call("GET", "/policy")["toml"] == ""

    editor.fill("")
    expect(decision).to_be_empty()


def test_a_suggestion_applies_only_once_it_is_reviewed_and_saved(page, console, seat):
    for name in "abc":
        seat.act_approved("files.create", path=f"docs/{name}.md", text="")

    press(visit(page, "policy").locator(".policy-suggestion", has_text=f'"{seat.name}"'), "Add to the editor")

    expect(page.locator("#review .policy-changes li")).to_have_count(3)
    assert console.call("GET", "/policy")["toml"] == ""
    save(page)
    (seat.workspace / "docs/a.md").unlink()
    assert seat.act("files.create", path="docs/a.md", text="")["status"] == "succeeded"
