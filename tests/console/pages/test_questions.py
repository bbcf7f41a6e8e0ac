from playwright.sync_api import expect

from tests.console.mcp.conftest import suite  # noqa: F401
from tests.console.mcp.peers import only_action
from tests.console.mcp.test_questions import ask, heard
from tests.console.pages.browsing import assert_accessible, press, visit

SEATS = [{"const": "w", "title": "Window"}, {"const": "a", "title": "Aisle"}]
FIELDS = {
    "city": {"type": "string", "title": "City", "description": "Where you <b>land</b>."},
    "nights": {"type": "integer", "title": "Nights", "maximum": 9, "default": 2},
    "budget": {"type": "number", "title": "Budget"},
    "seat": {"type": "string", "title": "Place", "oneOf": SEATS},
    "meals": {"type": "array", "title": "Meals", "items": {"enum": ["lunch", "dinner"]}, "default": ["lunch"]},
    "insured": {"type": "boolean", "title": "Insured", "default": True},
}


def test_a_servers_form_is_filled_in_on_its_card(page, console, seat, suite):  # noqa: F811
    expect(visit(page, "/connectors/suite").get_by_text("resource:test://static-text")).to_be_visible()
    params = {"message": "Where to?", "requestedSchema": {"type": "object", "properties": FIELDS, "required": ["city"]}}
    call = ask(seat, {"method": "elicitation/create", "params": params})
    visit(page, f"approvals?card={only_action(seat, 'pending')['id']}")
    expect(page.get_by_text("Where you <b>land</b>.")).to_be_visible()
    assert_accessible(page)

    page.get_by_label("City").fill("Oslo")
    page.get_by_label("Nights").fill("10")
    page.get_by_label("Place").select_option(label="Aisle")
    page.get_by_label("dinner").check()
    page.get_by_label("Insured").uncheck()
    press(page, "Send answers")
    expect(page.get_by_role("alert")).to_contain_text("nights")
    page.get_by_label("Nights").fill("3")
    press(page, "Send answers")

    content = {"city": "Oslo", "nights": 3, "seat": "a", "meals": ["lunch", "dinner"], "insured": False}
    assert heard(seat, call) == {"result": {"action": "accept", "content": content}}
