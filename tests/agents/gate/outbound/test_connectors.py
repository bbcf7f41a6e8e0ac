import secrets

import pytest

from tests.agents.connectors.test_sandbox import command_in
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, remove_all
from tests.support.consoles import checked
from tests.support.egress import cards_of, next_card, proxy_to
from tests.support.sites import Reply, site
from vault.placeholders import placeholder

KEY = secrets.token_hex(16)
GIVEN, OTHER = "given.example", "other.example"


@pytest.fixture
def web(console):
    """Every name leads to this site, by a stand-in for the operator's proxy."""
    routes = {"*": lambda seen: Reply(f"hello {seen.headers['Authorization'] or ''}".strip().encode())}
    with site(routes, tls=True, certified_as=(GIVEN, OTHER)) as server, proxy_to(server) as proxy:
        console.call("PUT", "/proxy", {"url": proxy})
        yield server
        console.call("PUT", "/proxy", {"url": ""})


@pytest.fixture
def connect(console, tmp_path):
    console.set_policy(ALLOW_ALL)
    yield lambda **choices: Connector(console, {"command": command_in(tmp_path), **choices}).trust()
    remove_all(console)


def start(seat, connector, code):
    return checked(seat.post(connector.tool(), {"code": code}))


def text_of(seat, call):
    return seat.wait(call)["result"]["content"][0]["text"]


def ask(seat, connector, code):
    return text_of(seat, start(seat, connector, code))


@pytest.mark.parametrize("direct", [False, True])
def test_another_host_raises_a_card_whose_approval_lasts(connect, console, seat, web, direct):
    connector, other = connect(hosts=[GIVEN]), f"get('https://{OTHER}/', direct={direct})"
    assert ask(seat, connector, f"get('https://{GIVEN}/', direct={direct})") == "hello"

    call = start(seat, connector, other)
    card = next_card(seat, "net.connect", call)
    assert (card["preview"]["summary"], web.connections) == (f"let the connector {connector.name} reach {OTHER}", 1)
    console.approve(card)

    assert text_of(seat, call) == "hello"
    assert ask(console.seat(), connector, other) == "hello"
    assert connector.read()["sandbox"]["hosts"] == [GIVEN, OTHER]


def test_a_host_that_is_denied_is_not_reached_and_is_asked_about_once(connect, console, seat, web):
    connector = connect(env={"API_KEY": KEY})
    call = start(seat, connector, f"[get('https://{OTHER}/')[:3] for _ in range(2)]")

    console.answer(next_card(seat, "net.connect", call), "deny")

    assert (text_of(seat, call), web.connections, cards_of(seat)) == ("['403', '403']", 0, [])


@pytest.mark.parametrize("direct", [False, True])
def test_the_sandbox_holds_a_placeholder_and_a_further_host_takes_a_card(connect, console, seat, web, direct):
    connector = connect(env={"API_KEY": KEY}, hosts=[GIVEN], approved_hosts=[OTHER])
    name, with_key = f"{connector.name}.API_KEY", f"/', os.environ['API_KEY'], direct={direct})"

    assert ask(seat, connector, "os.environ['API_KEY'][::-1]") == placeholder(name)[::-1]
    assert KEY[::-1] not in ask(seat, connector, f"get('https://{GIVEN}{with_key}[::-1]")
    assert web.requests[-1].headers["Authorization"] == f"Bearer {KEY}"

    call = start(seat, connector, f"get('https://{OTHER}{with_key}")
    card = next_card(seat, "net.connect", call)
    assert (card["preview"]["summary"].endswith(f"{OTHER} with {name}"), len(web.requests)) == (True, 1)
    console.approve(card)
    assert text_of(seat, call).startswith("hello")
    assert web.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_nodes_own_fetch_gets_its_key_swapped(connect, seat, web):
    script = f"fetch('https://{GIVEN}/', {{headers: {{Authorization: process.env.API_KEY}}}})"
    connector = connect(env={"API_KEY": KEY}, hosts=[GIVEN])

    assert ask(seat, connector, f"__import__('subprocess').call(['node', '-e', {script!r}])") == "0"
    assert web.requests[-1].headers["Authorization"] == KEY


def test_a_key_that_cannot_be_swapped_is_refused_with_the_next_step(connect, console, seat, web):
    console.call("PUT", "/secrets/shared", {"value": secrets.token_hex(16), "hosts": [OTHER]})
    connector = connect(env={"API_KEY": KEY, "SHARED": "{{secret:shared}}"}, hosts=[GIVEN])

    assert "secret rebind shared" in ask(seat, connector, f"get('https://{GIVEN}/', os.environ['SHARED'])")
    assert "unencrypted" in ask(seat, connector, f"get('http://{GIVEN}/', os.environ['API_KEY'])")
    assert "--real-keys" in ask(seat, connector, f"get('https://{GIVEN}/?key=' + os.environ['API_KEY'])")
    assert web.connections == 0
    console.call("PATCH", connector.path, {"real_keys": True})
    assert ask(seat, connector, "os.environ['API_KEY'][::-1]") == KEY[::-1]
    console.call("DELETE", "/secrets/shared?unmask=true")


def test_between_calls_another_host_is_refused_and_shown(connect, web):
    connector = connect(env={"AT_START": f"get('https:' + '//{OTHER}/')"})

    assert (list(connector.added["sandbox"]["refused"]), web.connections) == ([OTHER], 0)


def test_a_local_service_must_be_given_even_with_every_public_host_open(connect, console, web):
    seat = console.seat()
    with site({"*": Reply(b"local")}) as given, site() as other:
        connector = connect(hosts=["*", given.host, f"127.0.0.1:{console.port}"])

        assert ask(seat, connector, f"get('https://{OTHER}/')") == "hello"
        assert ask(seat, connector, f"get('{given.url}', direct=True)") == "local"
        assert f"--host {other.host}" in ask(seat, connector, f"get('{other.url}')")
        assert "belongs to Seatwarden" in ask(seat, connector, f"get('{console.url}')")
        assert other.connections == 0
