"""A stale form saves nothing, and a form that is sent twice is carried out once."""

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.crews import Crews

STALE = "changed after this page was opened"


def test_an_older_tab_cannot_put_a_seats_preset_back_and_a_current_one_saves_twice(page, console):
    seat = console.seat(preset="autonomous")
    visit(page, f"seats/{seat.name}/settings")
    console.call("PATCH", f"/seats/{seat.name}", {"preset": "read-only"})
    page.get_by_label("Variables").fill("A=1")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(STALE)

    visit(page, f"seats/{seat.name}/settings")
    for value in "23":
        page.get_by_label("Variables").fill(f"A={value}")
        with page.expect_response("**/change"):
            press(page, "Save")
        expect(page.locator(".htmx-request")).to_have_count(0)
    saved = console.call("GET", f"/seats/{seat.name}")
    assert (saved["preset"], saved["variables"]) == ("read-only", {"A": "3"})


@pytest.mark.parametrize(
    ("path", "button", "method", "route", "change"),
    [
        ("seats/{}/profile", "Save", "PATCH", "/seats/{}/profile", {"run_budget": {"turns": 3}}),
        ("seats/{}/settings", "Save computer", "PATCH", "/seats/{}/computer", {"keep_logins": True}),
        ("vault/secrets/BOUND", "Save", "PUT", "/secrets/BOUND", {"value": "x" * 20, "hosts": ["b.example"]}),
    ],
)
def test_other_settings_are_not_put_back_either(page, console, seat, path, button, method, route, change):
    console.call("PUT", "/secrets/BOUND", {"value": "x" * 20, "hosts": ["a.example"]})
    expect(visit(page, path.format(seat.name)).get_by_role("button", name=button, exact=True)).to_be_visible()
    console.call(method, route.format(seat.name), change)
    press(page, button)
    expect(page.get_by_role("alert")).to_contain_text(STALE)


@pytest.mark.parametrize(
    ("path", "button", "route"), [("new-run", "Start run", "/runs"), ("new-schedule", "Create schedule", "/schedules")]
)
def test_a_form_that_is_sent_twice_makes_one(page, console, seat, model, path, button, route):
    visit(page, f"{path}?seat={seat.name}").get_by_label("Task").fill("Once.")
    page.get_by_label("Model").fill(Crews(console, model).model)
    if route == "/schedules":
        page.get_by_label("When").fill("0 9 1 1 *")
    held = []
    page.route(f"**/{path}/*", lambda caught: held.append(caught))
    with page.expect_request(f"**/{path}/*"):
        page.get_by_role("button", name=button).dblclick()
    press(page, button)

    (sent,) = held
    # The console gets the request three times, as from a browser that lost the replies.
    replies = {sent.fetch().headers["hx-redirect"] for _ in range(2)}
    with page.expect_navigation():
        sent.continue_()
    assert len(replies) == 1
    assert [each["seat"] for each in console.items(route)].count(seat.name) == 1


def test_a_price_is_given_in_settings(page, console, model):
    Crews(console, model, "openai-compatible")
    visit(page, "settings").get_by_text("Give a model's price").click()
    for label, value in {"Priced model": "vendor/unlisted", "Input": "0.5", "Output": "2"}.items():
        page.locator("#price-scripted").get_by_label(label).first.fill(value)
    press(page, "Save price")
    expect(page.locator("#providers")).to_contain_text("costs $0.5 in and $2.0 out")
    assert_accessible(page)
    assert console.items("/providers")[0]["prices"]["vendor/unlisted"]["output"] == 2
    press(page, "Remove price")
    expect(page.get_by_role("button", name="Remove price")).to_have_count(0)


def test_a_stored_rule_that_has_come_to_deny_nothing_is_flagged_on_the_page(page, console):
    console.set_policy('[[rule]]\ndecision = "deny"\ntool = "mcp.note.*"')
    console.call("POST", "/connectors", {"name": "notes", "command": ["false"]})
    expect(visit(page, "policy").locator("#banners")).to_contain_text("does not do what it says")
    expect(page.locator("#draft")).to_contain_text('line 3: There is no connector "note"')
