"""Secrets and the network through the real gate, against servers on loopback."""

import base64
import json
import secrets

import pytest

from tests.support.consoles import Console
from tests.support.sites import Reply, authority_file, site

BEARER = {"Authorization": "Bearer {{secret:API}}"}
ALLOW_REQUESTS = '[[rule]]\nname = "requests"\ndecision = "allow"\ntool = "web.*"'


@pytest.fixture(scope="module")
def _trusting(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console"), SSL_CERT_FILE=authority_file()) as console:
        yield console


@pytest.fixture
def console(_trusting):
    """One that trusts the tests' certificate authority."""
    yield _trusting
    _trusting.reset()


@pytest.fixture
def token():
    return f"wq-{secrets.token_hex(10)}"


@pytest.fixture
def other():
    with site({"*": Reply(b"elsewhere")}, tls=True) as server:
        yield server


@pytest.fixture
def api(console, token, other):
    def protected(seen):
        shown = seen.headers["Authorization"]
        return Reply(f"3 orders for {shown}".encode()) if shown == f"Bearer {token}" else Reply(status=401)

    routes = {
        "/orders": protected,
        "/away": Reply(status=307, headers={"Location": f"{other.url}/landing"}),
        "/guide": Reply(status=301, headers={"Location": "guide/"}),
        "*": Reply(b"a page"),
    }
    with site(routes, tls=True) as server:
        console.call("PUT", "/secrets/API", {"value": token, "hosts": [server.host]})
        yield server


@pytest.fixture
def agent(console, api, other):
    return console.seat(private_hosts=[api.host, other.host])


def in_run(name):
    return {"Seatwarden-Run": name}


def call(agent, url, **args):
    """`Seat.act` keeps the name `headers` for those of its own request."""
    return agent.post("web.request", {"method": "GET", "url": url, "headers": BEARER} | args).json()


def test_an_agent_gets_its_data_and_the_token_is_nowhere_else(console, agent, api, token):
    action = call(agent, f"{api.url}/orders")
    card = console.card(action)
    assert card["preview"]["facts"] == [{"label": "Secret", "text": f"API, sent to {api.url}"}]
    console.approve(action)
    done = agent.wait(action)
    assert done["result"]["status"] == 200
    assert "3 orders for Bearer [redacted:API]" in done["result"]["text"]
    assert console.call("GET", "/secrets/API")["last_used"]
    assert token not in json.dumps([card, done]) + console.cli("audit", "export").stdout + console.log.read_text()
    assert token.encode() not in console.stored_bytes()


def test_the_placeholder_aimed_at_a_second_server_sends_nothing(console, agent, api, other):
    console.set_policy(ALLOW_REQUESTS)
    assert call(agent, f"{other.url}/landing")["error"]["code"] == "host_not_bound"
    assert agent.wait(call(agent, f"{api.url}/away"))["result"]["status"] == 307
    assert other.connections == 0


def test_a_secret_unbound_while_its_card_waits_is_not_sent(console, agent, api):
    action = call(agent, f"{api.url}/orders")
    console.call("PATCH", "/secrets/API", {"hosts": []})
    console.approve(action)
    assert (agent.wait(action)["status"], api.connections) == ("denied", 0)


def test_another_seats_secret_is_unknown(console, agent, api):
    other = console.seat()
    console.call("PUT", "/secrets/THEIRS", {"value": "p72kd-Qn93v", "hosts": [api.host], "seats": [other.name]})
    assert call(agent, api.url, headers={"X-Key": "{{secret:THEIRS}}"})["error"]["code"] == "unknown_secret"


@pytest.mark.parametrize(
    "spell", [str, lambda text: text.encode().hex(), lambda text: base64.b64encode(text.encode()).decode()]
)
def test_outward_arguments_that_hold_a_stored_value_are_denied(console, agent, api, token, spell):
    console.set_policy(ALLOW_REQUESTS)
    refused = [
        agent.act("web.fetch", url=f"{api.url}/?q={spell(token)}"),
        agent.act("web.request", method="POST", url=api.url, body={"note": spell(token)}),
        agent.act("shell.run", command=f"curl {api.url}/{spell(token)}", network=[api.host]),
    ]
    assert [(action["status"], action["error"]["code"]) for action in refused] == [
        ("denied", "secret_in_arguments")
    ] * 3
    assert spell(token) not in json.dumps(refused)
    assert api.connections == 0


def test_a_redirect_within_the_approved_host_needs_no_second_card(console, agent, api):
    done = agent.act_approved("web.fetch", url=f"{api.url}/guide")
    assert (done["status"], done["result"]["url"]) == ("succeeded", f"{api.url}/guide/")
    assert console.items("/approvals") == []


def test_a_redirect_to_another_host_is_not_covered_by_the_approval(agent, api, other):
    assert agent.act_approved("web.fetch", url=f"{api.url}/away")["status"] == "denied"
    assert other.connections == 0


@pytest.mark.parametrize(("scope", "in_another_run"), [("run", "pending"), ("rule", "succeeded")])
def test_allowing_a_host_covers_that_host_alone(agent, api, other, scope, in_another_run):
    agent.act_approved("web.fetch", scope=scope, url=f"{api.url}/a")
    assert agent.act("web.fetch", url=f"{api.url}/b")["status"] == "succeeded"
    assert agent.act("web.fetch", url=f"{other.url}/b")["status"] == "pending"
    assert agent.act("web.fetch", headers=in_run("second"), url=f"{api.url}/b")["status"] == in_another_run


def test_a_fetch_taints_the_run_and_its_name_brings_the_taint_back(console, agent, api, other):
    def post(run):
        return agent.act("web.request", headers=in_run(run), method="POST", url=other.url, body="report")

    console.set_policy(ALLOW_REQUESTS)
    fetched = agent.act("web.fetch", headers=in_run("reader"), url=api.url)
    card = console.card(post("reader"))
    assert (card["decision"]["rule"], card["taint"]) == ("taint", api.host)
    assert api.host in card["decision"]["reason"]
    assert agent.act("web.fetch", headers=in_run("reader"), url=api.url)["status"] == "succeeded"

    console.call("POST", f"/runs/{fetched['run']}/end")
    again = post("reader")
    assert (again["status"], again["run"] != fetched["run"], other.requests) == ("pending", True, [])
    assert post("fresh")["status"] == "succeeded"
