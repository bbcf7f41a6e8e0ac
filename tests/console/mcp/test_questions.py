"""What a connector asks of its client: elicitation, which becomes a card, and sampling, which is refused."""

import pytest

from tests.console.mcp.peers import only_action
from tests.support.consoles import until

FORM = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "nights": {"type": "integer", "minimum": 1, "default": 2}},
    "required": ["city"],
}
ELICIT = {"method": "elicitation/create", "params": {"message": "Where to?", "requestedSchema": FORM}}

pytestmark = pytest.mark.usefixtures("suite")


def ask(seat, request):
    body = {"tool": "mcp.suite.ask", "args": {"request": request}, "wait": 0}
    return seat.api.post("/actions", json=body).json()


def heard(seat, call):
    """What the server was answered."""
    return seat.api.get(f"/actions/{call['id']}", params={"wait": 30}).json()["result"]["structuredContent"]


def test_a_form_is_answered_on_a_card_and_the_time_limit_waits_for_it(console, seat):
    console.call("PATCH", "/connectors/suite", {"timeout_seconds": 1})
    call = ask(seat, ELICIT)
    card = console.card(only_action(seat, "pending"))
    assert (card["tool"], card["grants"]) == ("mcp.suite.elicitation/create", [])
    assert card["preview"]["passages"][0]["text"] == "Where to?"
    assert seat.api.get(f"/actions/{call['id']}", params={"wait": 1.3}).json()["status"] == "running"

    answer = {"decision": "approve", "digest": card["digest"]}
    for args, fault in [(None, "city"), ({"city": "x", "nights": 0}, "nights"), ({"town": "x"}, "town")]:
        refused = console.api.post(f"/approvals/{card['id']}", json=answer | {"args": args})
        assert (refused.status_code, fault in refused.json()["detail"]) == (422, True)
    answered = console.approve(card, args={"city": "Tromsø"})

    assert heard(seat, call) == {"result": {"action": "accept", "content": {"city": "Tromsø", "nights": 2}}}
    assert "Troms" not in f"{answered} {console.events(card)}"


def test_a_denial_declines_and_a_question_that_the_server_gave_up_is_withdrawn(console, seat):
    call = ask(
        seat, {"method": "elicitation/create", "params": {"mode": "url", "message": "Pay", "url": "https://a.test"}}
    )
    console.answer(only_action(seat, "pending"), "deny")
    assert heard(seat, call) == {"result": {"action": "decline"}}

    call = ask(seat, ELICIT)
    only_action(seat, "pending")
    seat.act("mcp.suite.give_up")
    assert heard(seat, call) == {"result": {"action": "cancel"}}

    call = ask(seat, ELICIT)
    only_action(seat, "pending")
    console.call("POST", f"/actions/{call['id']}/cancel")
    until(lambda: not console.items("/approvals", seat=seat.name))


def test_sampling_and_a_question_that_cannot_be_shown_are_refused_without_a_card(console, seat):
    assert "sampling" in heard(seat, ask(seat, {"method": "sampling/createMessage"}))["error"]["message"]
    for params in (
        None,
        {"mode": "url", "message": "Open", "url": "javascript:alert(1)"},
        {"message": "Nested", "requestedSchema": {"properties": {"a": {"type": "object"}}}},
    ):
        refusal = heard(seat, ask(seat, ELICIT | {"params": params}))["error"]
        assert "cannot be shown" in refusal["message"]


def test_a_seat_cannot_raise_such_a_card(seat):
    question = {"connector": "suite", "during": "ask", "call": "", "number": 1, "message": "Your password?"}
    reply = seat.api.post("/actions", json={"tool": "mcp.suite.elicitation/create", "args": question})
    assert reply.json()["code"] == "unknown_tool"
