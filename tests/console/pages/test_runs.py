import re
import threading

import pytest
from playwright.sync_api import expect

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Connector, Site, remove_all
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
    crews.console.call("PUT", "/secrets/OTHER_KEY", {"value": "k7Qp2-Zr91xW", "hosts": ["a.example"]})
    press(visit(page, "settings"), "Add a provider")
    dialog = page.locator("#new-provider")
    dialog.get_by_label("Name").fill("mine")
    dialog.get_by_label("Kind", exact=False).first.select_option("openai-compatible")
    dialog.get_by_label("URL").fill(f"{crews.server.url}/v1")
    dialog.locator("[name=secret]").select_option("OTHER_KEY")
    press(dialog, "Save provider")
    expect(dialog.get_by_role("alert")).to_contain_text("is bound to a.example. Add 127.0.0.1")
    dialog.locator("[name=secret]").select_option("")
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

    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("When")).to_have_value("0 0 1 1 *")
    page.get_by_label("Task").fill("Sweep.")
    page.get_by_label("When").fill("0 9 2 7 *")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    press(page, "Save schedule")
    expect(page.locator("#schedules")).to_contain_text("Sweep.")
    (changed,) = crews.console.items("/schedules")
    assert (changed["due"][5:16], changed["model"]) == ("07-02T00:00", crews.model)


def test_the_transcript_renders_markdown_streams_words_and_keeps_its_status_in_view(page, crews, seat):
    held = threading.Event()
    table = "| a | b |\n|--:|---|\n| 1 | ![x](http://127.0.0.1:9/x.png) |"
    text = "## Plan\n\n" + "- **one** `two`\n" * 60 + f"\n{table}\n\nhalf of a line"
    run = crews.start(seat, in_order(Say(text, hold=held)))
    page.set_viewport_size({"width": 390, "height": 700})
    visit(page, f"runs/{run['id']}")
    expect(page.locator("#draft td").last).to_contain_text("[Image: x]")
    expect(page.locator("#status")).to_be_in_viewport()
    held.set()
    expect(page.locator("#status")).to_have_text("succeeded")
    expect(page.locator("#messages h3")).to_have_text("Plan")
    expect(page.locator("#messages li strong")).to_have_count(60)
    expect(page.locator("#messages img")).to_have_count(0)

    crews.server.script = in_order(
        Say("A paragraph that has no end of line in it so far", hold=(held := threading.Event()))
    )
    crews.tell(run, "messages", {"text": "More."})
    expect(page.locator("#draft")).to_contain_text("A paragraph that has")
    crews.tell(run, "end")
    expect(page.locator("#about")).to_contain_text("They may have used up to $0.16 more")
    held.set()
    expect(page.locator("#about")).to_contain_text(re.compile(r"Cost\s*(under \$0.01|about \$0.0)"))


def test_each_row_says_how_it_turned_out_and_unfolds_to_its_result(page, crews, seat):
    held = threading.Event()
    children = call("agents_delegate", children=[{"task": "slow"}, {"task": "doomed"}])
    lead = in_order(call("files_read", path="a.txt"), call("shell_run", command="exit 3"), children, Say("Done."))
    scripts = {"slow": in_order(Say("It is **fine**.", hold=held)), "doomed": in_order(Refuse(401))}
    run = crews.start(seat, lambda asked: scripts.get(asked.task, lead)(asked))
    rows = visit(page, f"runs/{run['id']}").locator("#messages .entry")
    expect(rows.nth(2).locator("summary .badge")).to_have_text("1 of 2 unfinished")
    expect(rows.nth(1).locator("summary .badge.bad")).to_have_text("exit 3")
    expect(rows.locator(".dot.ok")).to_have_count(1)
    rows.first.locator("summary").click()
    expect(rows.first.locator("samp")).to_have_text("one")
    held.set()
    expect(rows.nth(2).locator("summary .badge")).to_have_text("1 of 2 failed")
    expect(rows.nth(2).locator(".children strong")).to_have_text("fine")
    assert_accessible(page)
    expect(visit(page, f"seats/{seat.name}").locator("summary .badge.bad")).to_have_text(["1 of 2 failed", "exit 3"])
    visit(page, f"actions/{crews.messages(run, 'tool')[1]['action_id']}")
    expect(page.locator("h2 .badge")).to_have_text("exit 3")
    expect(page.locator("li:has(> .dot.bad)")).to_contain_text("ended with exit code 3")


def test_a_connectors_result_shows_in_its_row(page, console, seat, tmp_path):
    site = Site(Script(tmp_path))
    site.script.offer("echo")
    site.script.results.append({"content": [{"type": "text", "text": MARKUP}]})
    try:
        seat.act_approved(Connector(console, site.choices).trust().tool(), do="next")
        visit(page, f"seats/{seat.name}").locator(".entry summary").click()
        expect(page.locator(".entry samp").last).to_have_text(MARKUP)
    finally:
        remove_all(console)
        site.stop()


def test_a_failed_run_goes_on_with_another_model(page, crews, seat):
    run = crews.finish(seat, lambda asked: Refuse(404) if asked.body["model"] == "gpt-4o" else Say("Better."))
    press(visit(page, f"runs/{run['id']}"), "Change")
    page.locator("#model input").fill("nowhere/x")
    press(page, "Use this model")
    expect(page.get_by_role("alert")).to_have_text(
        "Model: There is no provider called 'nowhere'. Add it in Settings, under Providers."
    )
    page.locator("#model input").fill("scripted/gpt-4o-mini")
    press(page, "Use this model")
    expect(page.locator("#messages")).to_contain_text("You changed the model")
    press(page, "Continue")
    expect(page.locator("#messages")).to_contain_text("Better.")


def test_a_budget_card_names_the_need_and_goes_when_the_limit_is_cleared(page, crews, seat):
    crews.profile(seat, run_budget={"cost": 0.01})
    run = crews.start(seat)
    expect(visit(page, f"runs/{run['id']}").locator(".held")).to_contain_text(re.compile(r"needs\s*up to \$0.1"))
    cost = visit(page, f"seats/{seat.name}/profile").locator("[name='run_budget.cost']")
    expect(cost).to_have_value("0.01")
    cost.fill("0")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_have_text("US dollars: enter a number above 0.")
    cost.fill("")
    press(page, "Save")
    assert (crews.end_of(run)["budget"]["cost"], crews.console.items("/approvals")) == (10, [])
    page.reload()
    expect(cost).to_have_value("")
