"""Code mode in the pages: the seat's switch, a call's card, and a script with its calls."""

from playwright.sync_api import expect

from tests.agents.scripts.test_scripts import start, waiting_call
from tests.console.pages.browsing import visit
from tests.support.consoles import until


def test_code_mode_is_switched_on_and_a_script_is_shown_with_its_calls(page, console, seat):
    visit(page, f"seats/{seat.name}/settings")
    page.get_by_label("Let it call its tools from a script").check()
    page.get_by_role("button", name="Save", exact=True).click()
    until(lambda: console.call("GET", f"/seats/{seat.name}")["code_mode"])
    script = start(seat, "print(files_read(path='a.txt')['text'])\nfiles_create(path='<b>.txt', text='x')\n6 * 7")
    call = waiting_call(console, script)
    visit(page, f"approvals?card={call['id']}")
    page.get_by_role("link", name="a script", exact=True).click()
    expect(page.locator(".script-calls dd")).to_have_text(["Read a.txt", "Create <b>.txt pending"])
    console.approve(call)
    expect(page.locator("#story")).to_contain_text("42")
    expect(page.locator(".script-calls dd")).to_have_text(["Read a.txt", "Create <b>.txt"])
