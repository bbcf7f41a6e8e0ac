import json
import secrets

import pytest

from tests.support.sites import Reply, site


@pytest.fixture
def name():
    return f"K{secrets.token_hex(4)}"


@pytest.fixture
def value():
    return secrets.token_hex(12)


def bindings(console, name):
    secret = console.call("GET", f"/secrets/{name}")
    return secret["version"], secret["hosts"], secret["seats"]


def test_the_agent_gets_a_placeholder_that_works_and_the_audit_a_length(console, name, value):
    with site({"/": Reply(b"hello")}) as api:
        seat = console.seat(private_hosts=[api.host])
        asked = seat.act("secrets.request", name=name, hosts=[api.host], reason="To read the mail.")
        reply = console.answer(asked, value=value)
        given = seat.wait(asked)
        headers = {"X-Key": given["result"]["placeholder"]}
        request = seat.post("web.request", {"method": "GET", "url": api.url, "headers": headers}).json()
        console.approve(request)
        seat.wait(request)
    assert api.requests[0].headers["X-Key"] == value
    assert bindings(console, name) == (1, [api.host], [seat.name])
    events = console.events(asked)
    assert [event["payload"]["length"] for event in events if event["event"] == "secret.set"] == [len(value)]
    assert value not in reply.text + json.dumps([given, events])


def test_the_card_spells_out_a_look_alike_host(console, seat, name):
    preview = console.card(seat.act("secrets.request", name=name, hosts=["аpi.example.com"]))["preview"]
    assert {"label": "Sent to", "text": "xn--pi-6kc.example.com"} in preview["facts"]


def test_no_rule_or_preset_spares_the_card(console, name):
    console.set_policy('[[rule]]\nname = "all"\ndecision = "allow"\ntool = "*"')
    asked = console.seat(preset="autonomous").act("secrets.request", name=name, hosts=["a.example"])
    card = console.card(asked)
    assert (card["needs_value"], card["grants"]) == (True, [])


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({}, "needs_value"),
        ({"value": " "}, "bad_value"),
        ({"value": "long enough", "digest": "stale"}, "stale_digest"),
        ({"value": "long enough", "scope": "run"}, "bad_value"),
    ],
)
def test_a_faulty_answer_stores_nothing_and_leaves_the_card(console, seat, name, fields, code):
    asked = seat.act("secrets.request", name=name, hosts=["a.example"])
    assert console.answer(asked, **fields).json()["code"] == code
    assert console.api.get(f"/secrets/{name}").status_code == 404
    assert console.card(asked)["needs_value"]


def test_another_card_takes_no_value(console, seat, value):
    assert console.answer(seat.act("files.create", path="new.txt", text="x"), value=value).status_code == 422


def test_a_request_never_rebinds_a_stored_secret(console, seat, name, value):
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": ["a.example"], "seats": [seat.name]})
    assert seat.act("secrets.request", name=name, hosts=["a.example"])["result"]["hosts"] == ["a.example"]
    assert seat.act("secrets.request", name=name, hosts=["b.example"])["error"]["code"] == "name_taken"
    assert console.seat().act("secrets.request", name=name, hosts=["a.example"])["error"]["code"] == "name_taken"
    assert bindings(console, name) == (1, ["a.example"], [seat.name])


def test_a_card_never_overwrites_a_secret_that_was_stored_meanwhile(console, seat, name, value):
    asked = seat.act("secrets.request", name=name, hosts=["a.example"])
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": ["a.example"]})
    assert console.answer(asked, value=value[::-1]).json()["code"] == "secret_exists"
    console.approve(asked)
    assert seat.wait(asked)["status"] == "succeeded"
    assert bindings(console, name) == (1, ["a.example"], [])


def test_the_command_line_takes_the_value_from_standard_input(console, seat, name, value):
    asked = seat.act("secrets.request", name=name, hosts=["a.example"])
    console.cli("approvals", "approve", asked["id"], input=f"{value}\n")
    assert seat.wait(asked)["result"]["placeholder"] == f"{{{{secret:{name}}}}}"


@pytest.mark.parametrize("args", [{"hosts": []}, {"hosts": ["*.example.com"]}, {"name": "a b"}, {"name": "A\n"}])
def test_a_malformed_request_makes_no_card(seat, args):
    assert seat.post("secrets.request", {"name": "A", "hosts": ["a.example"]} | args).status_code == 422


def test_a_seat_lists_only_the_secrets_that_it_may_send(console, seat, name, value):
    other = console.seat().name
    for suffix, hosts, seats in [("a", ["a.example"], [seat.name]), ("b", ["a.example"], [other]), ("c", [], [])]:
        console.call("PUT", f"/secrets/{name}{suffix}", {"value": value, "hosts": hosts, "seats": seats})
    listed = [item for item in seat.act("secrets.list")["result"]["items"] if item["name"].startswith(name)]
    assert listed == [{"name": f"{name}a", "placeholder": f"{{{{secret:{name}a}}}}", "hosts": ["a.example"]}]
