"""Hosts are approved while the request waits, and stay open no longer than their approval."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.consoles import PATIENCE_SECONDS, until
from tests.support.egress import BY_PROXY, actions_of, cards_of, next_card, output_of, run, start
from tests.support.sites import Raw, Reply, authority_file, site


def test_twenty_connections_wait_for_one_card_and_make_one_action(console, seat, host):
    action = start(seat, f"{BY_PROXY} --parallel --parallel-immediate '{host.url}/[1-20]' 2>/dev/null")
    card = next_card(seat, "net.connect", action)
    assert card["preview"]["summary"] == f"read from {host.host}"
    assert host.connections == 0

    console.approve(card, scope="run")
    assert output_of(seat, action) == "hello" * 20
    # With other variables, the draft gets a new sandbox and proxy.
    console.call("PATCH", f"/seats/{seat.name}", {"variables": {"STAGE": "two"}})
    assert run(seat, f"curl -sS {host.url}/a {host.url}/b; echo $STAGE") == "hellohellotwo\n"
    assert host.connections <= 21
    assert [each["status"] for each in actions_of(seat, "net.connect")] == ["succeeded"]
    assert not cards_of(seat)

    (reached,) = console.items(f"/runs/{action['run']}/hosts")
    assert (reached["host"], reached["requests"]) == (host.host, 22)
    assert reached["sent"] > 0 and reached["received"] > 22 * len("hello")
    assert console.call("GET", f"/runs/{action['run']}")["taint"] == host.host


def test_an_approval_for_once_lasts_one_command_and_a_no_is_not_asked_again_in_it(console, seat, host):
    twice = f"curl -sS {host.url}/a; curl -sS {host.url}/b"
    action = start(seat, twice)
    console.approve(next_card(seat, "net.connect", action))
    assert output_of(seat, action) == "hello" * 2

    action = start(seat, twice)
    console.answer(next_card(seat, "net.connect", action), "deny", note="Use the copy in vendor.")
    assert output_of(seat, action).count("Use the copy in vendor.") == 2
    assert host.host in seat.wait(action)["result"]["notes"][0]
    assert len(host.requests) == 2
    assert [each["status"] for each in actions_of(seat, "net.connect")] == ["succeeded", "denied"]


def test_a_client_that_gave_up_sends_nothing_and_its_retry_joins_the_card(console, seat, host):
    action = start(seat, f"curl -sS {host.url}/first & until [ -e go ]; do sleep 0.02; done; kill $!; wait")
    card = next_card(seat, "net.connect", action)
    seat.act("files.create", path="go", text="")
    output_of(seat, action)
    console.approve(card)
    assert seat.wait(card)["status"] == "succeeded"
    assert host.connections == 0

    assert run(seat, f"curl -sS {host.url}/second") == "hello"
    assert [seen.target for seen in host.requests] == ["/second"]
    assert len(actions_of(seat, "net.connect")) == 1


def test_reading_can_be_kept_for_all_seats_and_opens_nothing_more(console, seat, host):
    action = start(seat, f"curl -sS {host.url}")
    console.approve(next_card(seat, "net.connect", action), scope="all-seats")
    assert output_of(seat, action) == "hello"

    other = console.seat(preset="draft", private_hosts=[host.host])
    assert run(other, f"curl -sS {host.url}") == "hello"
    for access in ("service", "tunnel"):
        call = {"seat": other.name, "tool": "net.connect", "args": {"host": host.host, "access": access}}
        assert console.call("POST", "/policy/check", call)["verdict"] == "ask"
    assert other.post("net.connect", {"host": host.host}).status_code in (400, 422)


@pytest.mark.parametrize("scope", ["all-seats", "rule"])
def test_keeping_a_host_for_all_seats_answers_the_same_question_of_other_seats(console, seat, host, scope):
    with site({"*": Reply()}, tls=True) as elsewhere:
        same, other = (console.seat(preset="draft", private_hosts=[each.host]) for each in (host, elsewhere))
        asking = {seat: host, same: host, other: elsewhere}
        commands = {each: start(each, f"curl -sS {server.url}") for each, server in asking.items()}
        cards = {each: next_card(each, "net.connect", commands[each]) for each in asking}
        console.approve(cards[seat], scope=scope)
        assert (bool(cards_of(same)), bool(cards_of(other))) == (scope != "all-seats", True)
        assert scope != "all-seats" or output_of(same, commands[same]) == "hello"


def test_the_floor_and_deny_rules_refuse_with_no_card_and_one_action(console, seat, host):
    console.set_policy(f'[[rule]]\ndecision = "deny"\ntool = "net.connect"\nmatch = "{host.host}"')
    with site({"*": Reply(b"private")}) as closed:
        output = run(seat, f"for n in 1 2; do {BY_PROXY} {host.url}; {BY_PROXY} {closed.url}; done")
        assert "private hosts" in output
        assert (host.connections, closed.connections) == (0, 0)
    assert [each["status"] for each in actions_of(seat, "net.connect")] == ["denied"] * 2
    assert not cards_of(seat)


@pytest.mark.parametrize("change", ["pause", "stop", "rule", "end"])
def test_a_stream_passes_as_it_comes_and_is_cut_when_the_host_closes(console, seat, host, reading, change):
    cut = threading.Event()

    def events():
        yield b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n"
        with suppress(OSError):
            host.sockets[-1].recv(1)
        cut.set()

    host.routes["/events"] = Raw(events())
    started = seat.act("shell.start", command=f"curl -sSN {host.url}/events")
    until(lambda: "data: 1" in seat.act("shell.output", **started["result"])["result"]["output"])
    if change == "rule":
        console.set_policy('[[rule]]\ndecision = "deny"\ntool = "net.connect"')
    else:
        routes = {"pause": f"/seats/{seat.name}/pause", "stop": "/stop", "end": f"/runs/{started['run']}/end"}
        console.call("POST", routes[change])
    assert cut.wait(PATIENCE_SECONDS)


def test_a_connection_counts_against_the_seats_daily_actions(console, seat, host, reading):
    console.call("PATCH", f"/seats/{seat.name}/profile", {"outside_actions": 1})
    assert "used up today's actions" in run(seat, f"curl -sS {host.url}")
    assert host.connections == 0


def test_a_local_database_is_at_its_own_port_behind_one_card(console, postgres):
    address = f"127.0.0.1:{postgres.port}"
    seat = console.seat(preset="draft", private_hosts=[address])
    query = f"psql -At {postgres.url(postgres.create())} -c 'select 6 * 7'"
    action = start(seat, f"{query}; {query}")
    card = next_card(seat, "net.connect", action)
    assert "no review and no undo" in card["preview"]["warnings"][0]
    assert console.answer(card, scope="all-seats").status_code == 409
    console.approve(card, scope="run")
    assert output_of(seat, action) == "42\n42\n"
    assert run(seat, query) == "42\n"

    outside = console.seat(private_hosts=[address])
    assert outside.act_approved("shell.run", command=query, network=[address])["result"]["output"] == "42\n"


def test_a_protocol_in_which_the_server_speaks_first_works_until_its_grant_is_revoked(console):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        seat = console.seat(preset="draft", private_hosts=[f"localhost:{port}"])
        action = start(seat, f"cat </dev/tcp/127.0.0.1/{port}")
        console.approve(next_card(seat, "net.connect", action), scope="run")
        server.settimeout(PATIENCE_SECONDS)
        with server.accept()[0] as connection:
            connection.sendall(b"220 ready\n")
            until(lambda: any(each["received"] for each in console.items(f"/runs/{action['run']}/hosts")))
            (grant,) = console.items("/grants", seat=seat.name)
            console.call("DELETE", f"/grants/{grant['id']}")
            assert output_of(seat, action) == "220 ready\n"


def test_a_program_with_its_own_certificates_needs_a_tunnel_that_no_rule_opens(console, host):
    console.set_policy('[[rule]]\ndecision = "allow"\ntool = "net.connect"\neven_if_tainted = true')
    seat = console.seat({"own.crt": Path(authority_file()).read_text()}, preset="draft", private_hosts=[host.host])
    pinned = f"{BY_PROXY} --cacert own.crt -d anything {host.url}"
    assert "certificate" in run(seat, pinned)
    card = next_card(seat, "net.connect")
    assert card["args"]["access"] == "tunnel"
    assert "Anything can be sent" in card["preview"]["warnings"][0]
    assert console.answer(card, scope="rule").status_code == 409
    assert host.connections == 0

    console.approve(card)
    assert run(seat, pinned) == "hello"
    assert host.requests[0].body == b"anything"
