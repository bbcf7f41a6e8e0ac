import threading

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.crews import Crews
from tests.support.models import ModelServer, Refuse, Say, call, in_order

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def crews(console):
    with ModelServer() as server:
        yield Crews(console, server)


def test_a_run_is_started_from_its_seat_streams_and_has_its_card_answered_in_place(page, crews, seat):
    held = threading.Event()
    edit = call("files_edit", path="a.txt", old="one", new="two")
    crews.server.script = in_order(
        Say(f"{MARKUP}\n", edit.calls, hold=held), Say("Changed it."), Say("You are welcome.")
    )
    visit(page, f"seats/{seat.name}").get_by_role("link", name="New run").click()
    page.get_by_label("Task").fill("Change a.txt.")
    page.get_by_label("Model").fill(crews.model)
    press(page, "Start run")
    expect(page.locator("#draft")).to_have_text(MARKUP)
    held.set()
    expect(page.locator(".held .diff")).to_contain_text("two")
    expect(page.locator(".held [data-key]")).to_have_count(0)
    press(page, "Approve")
    expect(page.locator("#messages")).to_contain_text("Changed it.")
    expect(page.locator("#messages .diff")).to_be_visible()
    page.get_by_label("Message").fill("Thanks.")
    press(page, "Send")
    expect(page.locator("#messages")).to_contain_text("You are welcome.")
    assert_accessible(page)


def test_the_tree_shows_a_crew_and_the_lead_shows_its_childrens_cards(page, crews, seat):
    lead = call("agents_delegate", children=[{"task": "write"}, {"task": "rest"}])
    scripts = {"write": call("files_create", path="new.txt", text="x"), "rest": Say("Rested.")}
    run = crews.start(seat, lambda asked: scripts.get(asked.task, lead))
    visit(page, f"runs/{run['id']}")
    expect(page.locator(".tree small")).to_contain_text(["waiting", "waiting", "succeeded"])
    expect(page.locator(".held")).to_contain_text("new.txt")
    press(page, "Cancel run")
    confirm(page)
    press(page, "Delete")
    confirm(page)
    page.wait_for_url("**/runs")
    expect(page.locator(f"#run-{run['id']}")).to_have_count(0)


def test_the_dashboard_charts_spend_and_calls_an_unknown_price_unknown(own_console, browsers):
    with ModelServer() as server:
        Crews(own_console, server, "ollama").finish(own_console.seat())
    page = visit(browsers.signed_in(own_console))
    expect(page.locator("#spend td.end")).to_have_text(["110", "unknown"])
    expect(page.locator("#spend .used")).to_have_count(1)


def test_a_provider_is_added_and_tested_in_settings(page, crews):
    press(visit(page, "settings"), "Add a provider")
    dialog = page.locator("#new-provider")
    dialog.get_by_label("Name").fill("mine")
    dialog.get_by_label("Kind", exact=False).first.select_option("openai-compatible")
    dialog.get_by_label("URL").fill(f"{crews.server.url}/v1")
    press(dialog, "Save provider")
    panel = page.locator("#provider-mine")
    expect(panel).to_contain_text("Nothing leaves this machine")
    panel.get_by_role("textbox").fill("small")
    press(panel, "Test connection")
    expect(page.locator("#toasts")).to_contain_text("It answered: Done.")
    crews.server.script = in_order(Refuse(404, "model_not_found"))
    press(panel, "Test connection")
    expect(panel.get_by_role("alert")).to_contain_text("has no model small")


def test_a_profile_is_saved_and_agents_md_trusted(page, console, crews):
    seat = console.seat(files={"AGENTS.md": MARKUP})
    visit(page, f"seats/{seat.name}/profile")
    page.get_by_label("Model").fill(crews.model)
    page.locator("[name='run_budget.turns']").fill("7")
    press(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved.")
    press(page, "Trust this text")
    expect(page.locator("#guide .badge")).to_have_text("trusted")
    saved = console.call("GET", f"/seats/{seat.name}/profile")
    assert (saved["model"], saved["run_budget"]["turns"], saved["guide"]["trusted"]) == (crews.model, 7, True)
    assert_accessible(page)


def test_a_schedule_is_created_and_a_bad_time_keeps_what_was_typed(page, seat, crews):
    visit(page, "new-schedule")
    page.get_by_label("Task").fill("Tidy up.")
    page.get_by_label("Model").fill(crews.model)
    page.get_by_label("When").fill("daily")
    press(page, "Create schedule")
    expect(page.locator("form.sheet").get_by_role("alert")).to_contain_text("5 fields")
    page.get_by_label("When").fill("0 0 1 1 *")
    press(page, "Create schedule")
    expect(page.locator("#schedules")).to_contain_text("Tidy up.")
