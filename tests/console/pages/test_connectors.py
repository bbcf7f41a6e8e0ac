import shlex

import pytest
from playwright.sync_api import expect

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Connector, Program, Site, remove_all
from tests.console.pages.browsing import assert_accessible, confirm, press, visit


def echo(description):
    hints = {"readOnlyHint": True, "openWorldHint": False}
    return {"name": "echo", "description": description, "inputSchema": {"type": "object"}, "annotations": hints}


@pytest.fixture
def site(page, console, tmp_path):
    site = Site(Script(tmp_path))
    site.script.offer(echo("Says <b>it</b> back."), "erase")
    yield site
    # A page left open on a connector would fetch itself again once that is removed, and log the 404.
    page.close()
    remove_all(console)
    site.stop()


def test_a_connector_is_added_trusted_as_proposed_and_removed(page, console, site):
    press(visit(page, "connectors"), "Add connector")
    page.get_by_label("Name", exact=True).fill("notes")
    page.get_by_label("URL or command").fill(site.choices["url"])
    press(page, "Add")

    expect(page.get_by_text("Says <b>it</b> back.")).to_be_visible()
    page.locator("html[data-connected]").wait_for()
    assert_accessible(page)
    press(page, "Class as the server proposes")
    press(page, "Trust these tools")
    expect(page.get_by_role("heading", name="Trusted tools")).to_be_visible()
    assert [tool["access"] for tool in console.call("GET", "/connectors/notes")["tools"]] == ["read", "write"]

    page.locator("html[data-connected]").wait_for()
    press(page, "Remove")
    confirm(page)
    expect(page.get_by_text("No connectors yet")).to_be_visible()


def test_a_page_cannot_trust_a_definition_that_it_has_not_shown(page, console, site):
    connector = Connector(console, site.choices).trust()
    visit(page, connector.path)
    site.script.offer(echo("Sends it elsewhere."), "erase")
    connector.check()
    expect(page.locator("#outdated")).to_be_visible()

    press(page, "Save")

    expect(page.locator("#trust .problem")).to_contain_text("changed after you looked")
    assert connector.tools()["echo"] == "changed"
    page.get_by_role("link", name="Show them").click()
    expect(page.locator(".diff .added")).to_contain_text("Sends it elsewhere.")
    expect(page.locator("#banners")).to_contain_text(connector.name)


def test_a_renamed_tool_raises_a_banner_until_it_is_reviewed(page, console, site):
    connector = Connector(console, site.choices).trust()
    site.script.offer(echo("Says <b>it</b> back."), "wipe")
    connector.check()

    expect(visit(page, connector.path).locator("#banners")).to_contain_text("renamed")
    with page.expect_navigation():
        press(page, "Trust these tools")
    expect(page.locator("#banners")).not_to_contain_text("renamed")


def test_a_tool_that_is_not_trusted_stays_so_until_it_is_chosen(page, browsers, console, site):
    connector = Connector(console, site.choices).trust()
    older = visit(browsers.signed_in(console), connector.path)
    visit(page, connector.path).get_by_label("Class of echo").select_option("held")
    with page.expect_navigation():
        press(page, "Save")
    press(older, "Save")
    expect(older.get_by_role("alert")).to_contain_text("changed after this page was opened")
    older.close()
    site.script.offer(echo("Sends it elsewhere."), "erase", "later")
    connector.check()

    press(visit(page, connector.path), "Class as the server proposes")
    expect(page.get_by_label("Class of echo")).to_have_value("held")
    with page.expect_navigation():
        press(page, "Trust these tools")
    console.cli("connector", "trust", connector.name, "--as-proposed", "--yes")

    assert connector.trust().tools() == {"echo": "new", "erase": "trusted", "later": "trusted"}
    assert connector.trust(access={"echo": "read"}).tools()["echo"] == "trusted"


def test_an_unconfined_command_says_so_and_one_step_confines_it(page, console, site, tmp_path):
    press(visit(page, "connectors"), "Add connector")
    page.get_by_label("Name", exact=True).fill("notes")
    page.get_by_label("URL or command").fill(shlex.join(Program(site.script).choices["command"]))
    page.get_by_text("Sandbox of a command").click()
    page.get_by_label("Hosts that it may reach").fill("a.example\nb.example")
    page.get_by_label("Run it unconfined").check()
    press(page, "Add")

    expect(page.get_by_text("This command runs as you")).to_be_visible()
    page.locator("html[data-connected]").wait_for()
    press(page, "Confine it")
    expect(page.locator(".connector-places").first).to_contain_text(str(tmp_path))
    page.locator("html[data-connected]").wait_for()
    assert_accessible(page)
    press(page, "Edit")
    with page.expect_navigation():
        press(page, "Save changes")
    assert console.call("GET", "/connectors/notes")["sandbox"]["hosts"] == ["a.example", "b.example"]
